#include "symbols/functions_ahead.hpp"

#include <fcntl.h>
#include <pthread.h>

#include <condition_variable>
#include <mutex>
#include <thread>

namespace sprof {
namespace {

struct Readers {
  std::mutex mutex;  // Also guards the result of each.
  std::condition_variable one_has_ended;
  size_t running = 0;
};

Readers& readers() {
  static auto* const all = new Readers;  // A reader may outlive main().
  return *all;
}

void lock_when_idle() {
  std::unique_lock lock(readers().mutex);
  readers().one_has_ended.wait(lock, [] { return readers().running == 0; });
  lock.release();
}

// Later handlers run first, so the readers end before MappedFile's takes the lock that they need.
bool guard_forks() {
  const auto unlock = [] { readers().mutex.unlock(); };
  static const bool is_guarded = pthread_atfork(lock_when_idle, unlock, unlock) == 0;
  return is_guarded;
}

// The caller's own Binary tries again, and can report what fails.
std::vector<FunctionSymbol> read_functions_of(const std::string& path, const std::string& build_id,
                                              const DebugSearch& search) try {
  const auto binary =
      Binary::open(FileDescriptor::open(search.root + path, O_RDONLY | O_NONBLOCK), path, search);
  if (!binary || binary->build_id() != build_id) return {};
  binary->preserve_names();
  const std::vector<FunctionSymbol>& functions = binary->functions();
  return binary->problems().empty() ? functions : std::vector<FunctionSymbol>();
} catch (const std::exception&) {
  return {};
}

}  // namespace

FunctionsAhead::FunctionsAhead(const std::string& path, const std::string& build_id,
                               const DebugSearch& search)
    : functions_(std::make_shared<std::optional<std::vector<FunctionSymbol>>>()) {
  if (!guard_forks()) {
    functions_->emplace();
    return;
  }
  const std::lock_guard lock(readers().mutex);
  try {
    std::thread([result = functions_, path, build_id, search] {
      std::vector<FunctionSymbol> functions = read_functions_of(path, build_id, search);
      const std::lock_guard ending(readers().mutex);
      *result = std::move(functions);
      --readers().running;
      readers().one_has_ended.notify_all();
    }).detach();
    ++readers().running;
  } catch (const std::system_error&) {
    functions_->emplace();
  }
}

bool FunctionsAhead::would_delay_fork() {
  const std::lock_guard lock(readers().mutex);
  return readers().running != 0;
}

bool FunctionsAhead::is_ready() const {
  const std::lock_guard lock(readers().mutex);
  return functions_->has_value();
}

std::vector<FunctionSymbol> FunctionsAhead::take() {
  std::unique_lock lock(readers().mutex);
  readers().one_has_ended.wait(lock, [&] { return functions_->has_value(); });
  return std::exchange(**functions_, {});
}

}  // namespace sprof
