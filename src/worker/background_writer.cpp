#include "worker/background_writer.hpp"

#include <unistd.h>

#include <cerrno>
#include <climits>
#include <csignal>

#include "base/error.hpp"
#include "base/shortage.hpp"
#include "os/procfs.hpp"

namespace sprof {
namespace {

constexpr std::string_view kJobSucceeded = "\n";
constexpr std::chrono::milliseconds kChildCheckPeriod(1000);
constexpr std::chrono::seconds kLongestStandstill(30);

Result<> outcome_of(const BackgroundWriter::Job& job) {
  try {
    job.work();
    return {};
  } catch (const std::exception& error) {
    return Failure(cause_of(error));
  }
}

}  // namespace

void BackgroundWriter::add(Job job) {
  jobs_.push_back(std::move(job));
  if (jobs_.size() == 1) start_child();
}

void BackgroundWriter::start_child() try {
  Pipe result = Pipe::create();
  // The tracer reaps the child, as it does any that it does not know.
  child_ = fork();
  if (child_ < 0) throw Error("cannot start a process to write a profile: {}", errno_text(errno));
  if (child_ == 0) {
    const Result<> outcome = outcome_of(jobs_.front());
    write_all(result.write_end.get(), outcome ? kJobSucceeded : outcome.reason());
    _exit(0);
  }
  child_last_ran_ = now();
  result_ = std::move(result.read_end);
  source_.watch(result_.get());
  source_.call_in(kChildCheckPeriod);
} catch (const Error& error) {
  report_failure(error.what());
}

// It has a copy of every lock that another thread held at the fork. A slow disk or server looks the
// same to us only if it is silent for this long.
bool BackgroundWriter::child_hangs() {
  const nanoseconds cpu = read_process_clock(child_).value_or(child_cpu_);
  if (std::exchange(child_cpu_, cpu) != cpu) child_last_ran_ = now();
  return now() - child_last_ran_ > kLongestStandstill;
}

void BackgroundWriter::check_child() {
  // One read, and no waiting for the end of file: the child takes a while to exit.
  std::string outcome(PIPE_BUF, '\0');
  ssize_t size = 0;
  if (result_.is_readable_within({})) {
    size = std::max<ssize_t>(0, read(result_.get(), outcome.data(), outcome.size()));
  } else if (child_hangs()) {
    kill(child_, SIGKILL);
  } else {
    return source_.call_in(kChildCheckPeriod);
  }
  source_.watch(-1);
  source_.cancel();
  result_.close();
  if (size == 0) return report_failure("the process that was writing a profile hung or was killed");
  outcome.resize(static_cast<size_t>(size));
  finish_job(outcome == kJobSucceeded ? Result<>() : Failure(outcome));
}

void BackgroundWriter::finish_job(const Result<>& outcome) {
  const Job job = std::move(jobs_.front());
  jobs_.pop_front();
  if (!jobs_.empty() && !reported_failure()) start_child();
  job.when_done(outcome);
}

void BackgroundWriter::finish_all() {
  while (!jobs_.empty()) {
    if (result_) {
      result_.is_readable_within(kChildCheckPeriod);
      check_child();
    } else {
      finish_job(outcome_of(jobs_.front()));
    }
  }
}

}  // namespace sprof
