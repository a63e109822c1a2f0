// usage: unwind_timer cfi|libunwind PROGRAM
// Prints the nanoseconds per frame of walking PROGRAM's stack at its breakpoint, with a warm cache.
#include <chrono>
#include <cstdio>

#include "stepped_program.hpp"
#include "unwind/unwinder.hpp"

int main(int argc, char** argv) {
  using namespace sprof;
  if (argc != 3) return 2;
  SteppedProgram program(argv[2]);
  if (!program.run_to_next_signal()) return 1;
  const Snapshot snapshot = program.snapshot(65536);
  const bool is_cfi = std::string_view(argv[1]) == "cfi";
  const auto unwinder = Unwinder::create(is_cfi ? UnwindMethod::Cfi : UnwindMethod::Libunwind);
  std::vector<Frame> frames;
  if (unwinder->walk(snapshot, program.code(), frames).end != WalkEnd::Complete) return 1;

  constexpr int kWalks = 200;
  std::chrono::duration<double, std::nano> best = std::chrono::hours(1);
  for (int batch = 0; batch < 30; ++batch) {
    const auto start = std::chrono::steady_clock::now();
    for (int walk = 0; walk < kWalks; ++walk) unwinder->walk(snapshot, program.code(), frames);
    best = std::min<decltype(best)>(best, std::chrono::steady_clock::now() - start);
  }
  std::printf("%f\n", best.count() / kWalks / static_cast<double>(frames.size()));
}
