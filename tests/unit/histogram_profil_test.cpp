// glibc's profil(3) as the oracle: its SIGPROF handler is called with chosen addresses.
#include <ucontext.h>
#include <unistd.h>

#include <csignal>
#include <random>

#include "histogram/histogram.hpp"
#include "tests/unit/catch2.hpp"

namespace sprof {
namespace {

// Keeps the timer's own signals out, and leaves none pending.
class BlockedProfilingSignal {
 public:
  BlockedProfilingSignal() {
    sigemptyset(&signals_);
    sigaddset(&signals_, SIGPROF);
    sigprocmask(SIG_BLOCK, &signals_, nullptr);
  }
  ~BlockedProfilingSignal() {
    // The header declares the buffer non-null, but a null one is how profiling stops.
    int (*volatile stop)(unsigned short*, size_t, size_t, unsigned) = profil;
    stop(nullptr, 0, 0, 0);
    const timespec now{};
    sigtimedwait(&signals_, nullptr, &now);
    sigprocmask(SIG_UNBLOCK, &signals_, nullptr);
  }

 private:
  sigset_t signals_{};
};

}  // namespace

TEST_CASE("the histogram fills the same bins as glibc's profil") {
  std::mt19937_64 random(7);
  for (int round = 0; round < 100; ++round) {
    const uint64_t start = 0x40'0000 + random() % 4096;
    const uint64_t size = 2 + random() % 5000;
    const auto scale = static_cast<uint32_t>(2 + random() % 65535);
    CAPTURE(start, size, scale);
    Histogram ours(16);
    ours.add_region(0, {ElfAddress(start), ElfAddress(start + size)}, scale);

    std::vector<unsigned short> theirs(size / 2 + 1);
    const BlockedProfilingSignal blocked;
    REQUIRE(profil(theirs.data(), theirs.size() * 2, start, scale) == 0);
    struct sigaction action {};
    sigaction(SIGPROF, nullptr, &action);
    for (int sample = 0; sample < 200; ++sample) {
      const uint64_t address = start + random() % size;
      ucontext_t context{};
      context.uc_mcontext.gregs[REG_RIP] = static_cast<greg_t>(address);
      action.sa_sigaction(SIGPROF, nullptr, &context);
      ours.count(0, ElfAddress(address));
    }

    std::vector<unsigned short> expanded(theirs.size());
    for (const auto& [bin, samples] : ours.regions()[0].bins) {
      expanded.at(bin) = static_cast<unsigned short>(samples);
    }
    REQUIRE(expanded == theirs);
  }
}

}  // namespace sprof
