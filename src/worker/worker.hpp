#pragma once

#include <functional>
#include <memory>

#include "record/recorder.hpp"
#include "worker/background_writer.hpp"
#include "worker/channel.hpp"
#include "worker/control.hpp"
#include "worker/output_files.hpp"
#include "worker/plan.hpp"

namespace sprof {

// Carries out a plan: keeps its times, obeys `sprof ctl`, and writes its files.
class Worker {
 public:
  Worker(Plan plan, const Channel& front_end, pid_t first_target);

  OutputFiles& files() { return *files_; }

  // Calls `begin`, records until something ends it, and detaches, whatever is thrown meanwhile.
  void record(const std::function<void(Recorder&)>& begin);

  // Writes the files and the summary. Gives whether all went well.
  bool save();
  void save_again_if_overwritten();

  std::optional<int> launch_status() const { return recorder_->launch_status(); }
  bool front_end_has_gone() const { return front_end_has_gone_; }

 private:
  void trace(const std::function<void(Recorder&)>& begin);
  void run_loop();
  void serve_front_end();
  void act(const std::string& action, const ControlServer::Answer& answer);
  void dump(bool then_clear, const ControlServer::Answer& answer);
  void flush_instruments();
  void save_profile_and_summary();
  void checkpoint();
  void show_progress();

  Plan plan_;
  const Channel& front_end_;
  pid_t front_end_pid_;
  std::optional<OutputFiles> files_;
  EventLoop loop_;
  BackgroundWriter writer_;
  std::unique_ptr<Recorder> recorder_;
  std::optional<Profile> profile_;
  std::optional<Failure> failure_;
  bool has_begun_ = false;
  bool is_finished_ = false;
  bool front_end_has_gone_ = false;
  bool shows_progress_ = false;
};

}  // namespace sprof
