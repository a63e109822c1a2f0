#include "report/html/packed_numbers.hpp"

#include <algorithm>
#include <numeric>

namespace sprof {
namespace {

// Digits come least first. The last of a number is below the base, and the others are above it.
constexpr uint64_t kDigitBase = 45;

// From '#' to '~', without the two characters that JSON or HTML would have to escape.
char digit_character(uint64_t digit) {
  uint64_t code = '#' + digit;
  if (code >= '<') ++code;
  if (code >= '\\') ++code;
  return static_cast<char>(code);
}

void append_digits(std::string& text, uint64_t number) {
  for (; number >= kDigitBase; number /= kDigitBase) {
    text += digit_character(kDigitBase + number % kDigitBase);
  }
  text += digit_character(number);
}

}  // namespace

Json packed(const Numbers& numbers) {
  int64_t factor = 0;
  for (size_t index = 0; index < numbers.size() && factor != 1; ++index) {
    factor = std::gcd(factor, numbers[index]);
  }
  std::string digits;
  for (auto next = numbers.begin(); next != numbers.end();) {
    if (*next == 0) {
      const auto run_end = std::find_if(next, numbers.end(), [](auto each) { return each != 0; });
      append_digits(digits, 0);
      append_digits(digits, static_cast<uint64_t>(run_end - next));
      next = run_end;
    } else {
      const int64_t number = *next++ / factor;
      append_digits(digits, 2 * static_cast<uint64_t>(std::abs(number)) - (number < 0 ? 1 : 0));
    }
  }
  return {{"count", numbers.size()}, {"factor", factor}, {"digits", std::move(digits)}};
}

Json packed_changes(Numbers numbers) {
  std::adjacent_difference(numbers.begin(), numbers.end(), numbers.begin());
  Json column = packed(numbers);
  column["isChanges"] = true;
  return column;
}

}  // namespace sprof
