#pragma once

#include <optional>
#include <string>

#include "record/record_options.hpp"

namespace sprof {

// What to record, when, and where to put it.
struct Plan {
  RecordOptions record;
  std::string output;    // May hold %p, %h and %n. Empty: no files are written.
  int live_output = -1;  // Where to put a profile when the front end asks for one.
  std::optional<nanoseconds> delay;
  std::optional<nanoseconds> duration;  // Counted from the end of the delay.
  std::optional<nanoseconds> every;
  bool quiet = false;
  // Runs in the front end if the worker fails or is killed. Gives what the user should know.
  std::function<std::vector<std::string>()> rescue;
};

}  // namespace sprof
