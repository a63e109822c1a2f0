#pragma once

#include <chrono>
#include <cstdint>
#include <string_view>

#include "base/result.hpp"

// Amounts as users type them. None is negative.
namespace sprof {

// Seconds, or a number with ns, us, ms or s: "1.5", "20ms".
Result<std::chrono::nanoseconds> parse_duration(std::string_view text);

// Bytes, or a number with k, M or G, which are powers of 1024: "512k".
Result<uint64_t> parse_bytes(std::string_view text);

}  // namespace sprof
