#include "worker/live_recording.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include "formats/gzip.hpp"
#include "formats/pprof/pprof.hpp"

namespace sprof {

LiveRecording::LiveRecording(RecordOptions options, pid_t pid)
    : exchange_(memfd_create("sprof-live", MFD_CLOEXEC)),
      worker_(start_attach_worker({.record = std::move(options), .live_output = exchange_.get()},
                                  {pid})) {
  sigprocmask(SIG_SETMASK, &worker_.signals.mask, nullptr);
  next();
}

LiveRecording::~LiveRecording() {
  worker_.channel.hang_up();
  while (worker_.channel.receive()) continue;  // Until the worker has let go and ended.
}

std::optional<Profile> LiveRecording::next() {
  if (ftruncate(exchange_.get(), 0) != 0 || lseek(exchange_.get(), 0, SEEK_SET) != 0) {
    throw Error("cannot make room for a profile: {}", errno_text(errno));
  }
  worker_.channel.send("next");
  const auto reply = worker_.channel.receive_reply();
  if (!reply) return std::nullopt;
  if (!*reply) throw Error("{}", reply->reason());
  lseek(exchange_.get(), 0, SEEK_SET);
  return read_pprof(gunzip(read_all(exchange_.get()).value_or(""), SIZE_MAX));
}

int LiveRecording::finish() {
  worker_.channel.hang_up();
  if (!status_) status_ = worker_.finish();
  return *status_;
}

}  // namespace sprof
