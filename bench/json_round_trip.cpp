// A workload for coverage: nlohmann-json writes and parses a document, as often as asked.
#include <nlohmann/json.hpp>

#include <cstdio>
#include <cstdlib>

int main(int argc, char** argv) try {
  nlohmann::json document;
  for (int index = 0; index < 2000; ++index) {
    document.push_back({{"name", "item \"" + std::to_string(index) + '"'},
                        {"weight", index / 7.0},
                        {"parts", {index, -index, index % 2 == 0, nullptr}}});
  }
  for (int round = argc > 1 ? std::atoi(argv[1]) : 1; round > 0; --round) {
    document = nlohmann::json::parse(document.dump(round % 3));
  }
  std::printf("%zu\n", document.size());
} catch (const std::exception&) {
  return 1;
}
