#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace sprof {

// The line of the instruction with this index, from a code object's co_linetable. An instruction
// that has no line gets that of the one before. Nothing if the table is damaged or ends earlier.
std::optional<uint32_t> python_line_at(unsigned minor_version, std::string_view table,
                                       uint32_t first_line, uint64_t instruction);

}  // namespace sprof
