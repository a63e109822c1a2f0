#pragma once

#include <string>
#include <vector>

#include "calls/call_trace.hpp"
#include "cmd/command.hpp"
#include "coverage/coverage_instrument.hpp"
#include "heap/heap_instrument.hpp"
#include "worker/plan.hpp"

namespace sprof {

// The recording options that need probes: calls, times, coverage, blocks and the heap.
class ProbeFlags {
 public:
  void declare(CLI::App& parser);

  // `plan.record.unwind` must already be set. Wrong options are a UsageError.
  void add_to(Plan& plan) const;

  bool times_calls() const { return !timed_.empty(); }

 private:
  InstrumentFactory factory(const std::optional<HeapSettings>& heap) const;
  std::optional<CoverageRequest> coverage_request() const;
  std::optional<HeapSettings> heap_settings(UnwindMethod unwind) const;
  std::optional<TraceSettings> trace_settings() const;

  std::vector<std::string> counted_;
  std::vector<std::string> timed_;
  bool traces_ = false;
  std::optional<nanoseconds> slower_than_;
  std::string style_ = "auto";
  std::string coverage_directory_;
  std::string gcov_version_;
  CoverageRequest coverage_;
  bool blocks_ = false;
  std::vector<std::string> block_libraries_;
  bool heap_ = false;
  std::optional<uint64_t> heap_interval_;
};

}  // namespace sprof
