#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cmd/command.hpp"
#include "cmd/probe_flags.hpp"
#include "worker/plan.hpp"

namespace sprof {

// The options that `run` and `attach` share.
class RecordingFlags {
 public:
  void declare(CLI::App& parser);

  // Only the options that `top` takes too.
  void declare_sampling(CLI::App& parser, const std::string& frequency_help);

  Plan plan() const;  // Or a UsageError.

 private:
  std::string output_ = "gmon.out";
  std::optional<long> frequency_;
  std::string clock_ = "auto";
  std::string unwind_ = "cfi";
  std::string counter_bits_ = "32";
  std::optional<double> duration_;
  std::optional<double> delay_;
  std::optional<double> every_;
  std::vector<std::string> events_;
  std::vector<std::string> regions_;
  std::vector<std::string> labels_;
  bool wall_ = false;
  bool no_python_ = false;
  bool paused_ = false;
  bool no_follow_ = false;
  bool wait_children_ = false;
  bool debuginfod_ = false;
  bool quiet_ = false;
  ProbeFlags probes_;
};

}  // namespace sprof
