#pragma once

#include <chrono>
#include <functional>
#include <string>

namespace sprof {

// A line on the terminal for work that turns out to be long. It is erased when the work ends.
class Progress {
 public:
  // Until this is called, and in any process that is forked later, nothing is shown. `may_write`
  // is asked before each update.
  static void show_while(std::function<bool()> may_write);

  // Puts `text` in place of the line that the cursor is on. Empty text only erases.
  static void replace_line(std::string_view text);

  Progress(std::string work, size_t steps);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  void step();

 private:
  std::string work_;
  size_t steps_;
  size_t done_ = 0;
  std::chrono::steady_clock::time_point next_update_;
  bool is_shown_ = false;
};

}  // namespace sprof
