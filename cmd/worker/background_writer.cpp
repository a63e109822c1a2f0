#include "cmd/worker/background_writer.hpp"

#include <unistd.h>

#include <climits>

#include "base/error.hpp"

namespace sprof {
namespace {

constexpr std::string_view kJobSucceeded = "\n";

}  // namespace

void BackgroundWriter::add(Job job) {
  jobs_.push_back(std::move(job));
  if (jobs_.size() == 1) start_job();
}

void BackgroundWriter::start_job() {
  Pipe result = Pipe::create();
  // The tracer reaps the child, as it does any that it does not know.
  const pid_t child = fork();
  if (child == 0) {
    try {
      jobs_.front().work();
      write_all(result.write_end.get(), kJobSucceeded);
    } catch (const std::exception& error) {
      write_all(result.write_end.get(), error.what());
    }
    _exit(0);
  }
  if (child < 0) write_all(result.write_end.get(), "cannot start a writer: " + errno_text(errno));
  result_ = std::move(result.read_end);
  source_.watch(result_.get());
}

void BackgroundWriter::finish_job() {
  // One read, and no waiting for the end of file: the child takes a while to exit.
  std::string outcome(PIPE_BUF, '\0');
  outcome.resize(static_cast<size_t>(
      std::max<ssize_t>(0, read(result_.get(), outcome.data(), outcome.size()))));
  source_.watch(-1);
  result_.close();
  const Job job = std::move(jobs_.front());
  jobs_.pop_front();
  if (!jobs_.empty()) start_job();
  if (outcome.empty()) outcome = "the process that was writing a profile was killed";
  job.when_done(outcome == kJobSucceeded ? "" : outcome);
}

void BackgroundWriter::finish_all() {
  while (!jobs_.empty()) finish_job();
}

}  // namespace sprof
