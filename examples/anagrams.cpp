// Finds the largest family of anagrams among made-up words: something for the demo to profile.
#include <algorithm>
#include <cstdio>
#include <map>
#include <random>
#include <string>
#include <vector>

[[gnu::noinline]] std::vector<std::string> make_words(size_t count) {
  std::minstd_rand random(1);
  std::vector<std::string> words(count, std::string(7, ' '));
  for (std::string& word : words) {
    for (char& letter : word) letter = static_cast<char>('a' + random() % 14);
  }
  return words;
}

[[gnu::noinline]] std::string signature(std::string word) {
  std::sort(word.begin(), word.end());
  return word;
}

[[gnu::noinline]] int largest_family(const std::vector<std::string>& words) {
  std::map<std::string, int> families;
  int largest = 0;
  for (const std::string& word : words) largest = std::max(largest, ++families[signature(word)]);
  return largest;
}

int main() {
  std::printf("the largest family has %d words\n", largest_family(make_words(2'000'000)));
}
