#pragma once

#include <optional>
#include <string>

// A recording that runs out of descriptors or memory still has to let go of its targets, and that
// takes some of both. So it keeps a reserve. Whatever draws on it succeeds, and leaves a failure
// for the event loop to find; nothing is thrown through code that is changing a target.
namespace sprof {

void keep_reserves();

// After a call has failed with `error_number`: whether that was a shortage, and is worth another
// try. Keeps errno.
bool draw_on_reserve(int error_number);

// Whether there is no room to keep this descriptor, the latest that was opened, for long.
bool descriptors_are_scarce(int newest);

// For any failure of ours that loses data. The first one is kept. These may be used on any thread.
void report_failure(const std::string& cause);
std::optional<std::string> reported_failure();

}  // namespace sprof
