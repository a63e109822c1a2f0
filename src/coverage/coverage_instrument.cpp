#include "coverage/coverage_instrument.hpp"

#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/tell_user.hpp"
#include "coverage/coverage_module.hpp"
#include "coverage/module_choice.hpp"
#include "probes/runtime/probe_engine.hpp"
#include "profile/coverage/coverage_sources.hpp"
#include "symbols/libraries.hpp"

namespace sprof {
namespace {

constexpr std::array<std::string_view, 5> kSystemSourcePlaces = {
    "/usr/include/", "/usr/local/include/", "/usr/lib/", "/usr/src/rustc-", "/rustc/"};
constexpr std::array kSystemLibraryDirectories = {"/usr/lib/x86_64-linux-gnu/",
                                                  "/usr/lib/i386-linux-gnu/", "/usr/lib32/",
                                                  "/usr/lib64/", "/usr/lib/"};

bool is_system_source(std::string_view path) {
  return std::ranges::any_of(kSystemSourcePlaces,
                             [&](std::string_view place) { return path.starts_with(place); });
}

bool needs_own_library(const Binary& program) {
  const auto is_installed = [](const std::string& name) {
    return std::any_of(
        kSystemLibraryDirectories.begin(), kSystemLibraryDirectories.end(),
        [&](const char* place) { return access((place + name).c_str(), F_OK) == 0; });
  };
  const std::vector<std::string> needed = program.needed_libraries();
  return !std::all_of(needed.begin(), needed.end(), is_installed);
}

std::string missing_lines_message(const Binary& program) {
  const std::vector<std::string> places = program.debug_file_candidates();
  return fmt::format("{} has no line table, which coverage needs; build it with -g{}{}",
                     program.path(), places.empty() ? "" : ", or put its debug file at ",
                     fmt::join(places, " or "));
}

// After all copies are added up, since any of them may be the one that ran.
void drop_unreliable_zeroes(const MeasuredSource& part, SourceCoverage& sum) {
  for (const uint32_t number : part.unreliable_lines) {
    const auto line = sum.lines.find(number);
    if (line != sum.lines.end() && line->second.count == 0) sum.lines.erase(line);
  }
  for (const FunctionKey& key : part.unreliable_functions) {
    const auto function = sum.functions.find(key);
    if (function != sum.functions.end() && function->second.calls == 0)
      sum.functions.erase(function);
  }
}

// Without counts, whatever ran at all has the count one.
void reduce_to_hits(SourceCoverage& source) {
  for (auto& line : source.lines) line.second.count = std::min<uint64_t>(line.second.count, 1);
  for (auto& function : source.functions) {
    function.second.calls = std::min<uint64_t>(function.second.calls, 1);
  }
}

class CoverageInstrument : public Instrument, PointSource {
 public:
  CoverageInstrument(CoverageRequest request, std::shared_ptr<ProbeEngine> engine)
      : request_(std::move(request)), engine_(std::move(engine)) {
    engine_->set_point_source(*this);
  }

  // A shell or an interpreter may go on to run code that has lines.
  void check(Binary& program, const CodeMap* running) override {
    if (is_covered(program)) return;
    nothing_found_ = missing_lines_message(program);
    const auto covered = [&](const CodeMapping& m) { return m.binary && is_covered(*m.binary); };
    const bool has_hope =
        running != nullptr
            ? std::any_of(running->mappings().begin(), running->mappings().end(), covered)
            : needs_own_library(program) || !request_.libraries.empty();
    if (!has_hope && !is_system_binary(program.path())) {
      throw Error("{}", nothing_found_);
    }
  }

  void resume() override {}
  void pause() override {}

  // What a dump has written stays. What checkpoints have added since is taken back.
  void clear() override {
    for (const auto& [path, source] : dumped_) {
      const uint32_t runs = written_[path].runs;
      written_[path].subtract(source);
      written_[path].runs = runs;
    }
    dumped_.clear();
    saved_.clear();
  }

  void contribute(ProfileBuilder& builder, bool is_final) override {
    if (!is_final) return;
    std::vector<std::string>& notes = builder.profile().recording.notes;
    const auto [coverage, caveats] = collect();
    for (const auto& module : caveats) {
      for (const std::string& line : module.second.lines) {
        if (std::find(notes.begin(), notes.end(), line) == notes.end()) notes.push_back(line);
      }
    }
    if (coverage.empty()) return;
    for (const auto& [path, source] : coverage) {
      if (compiled_path(path) != path) notes.push_back(describe_namesake(path));
    }
    CoverageTotals totals;
    for (const auto& source : coverage) totals.add(source.second);
    notes.push_back(
        fmt::format("coverage: {} of {} lines and {} of {} functions ran; see 'sprof report {}'",
                    totals.lines.hit, totals.lines.all, totals.functions.hit, totals.functions.all,
                    request_.destination));
  }

  void flush(bool is_checkpoint) override {
    auto [now, caveats] = collect();
    if (now.empty() && !is_checkpoint) throw Error("{}", explain_emptiness(caveats));
    // Only a checkpoint trusts that the files are still there.
    if (!is_checkpoint || now != saved_) save(now, caveats, is_checkpoint);
    if (!is_checkpoint) dumped_ = now;
    saved_ = std::move(now);
  }

 private:
  struct Findings {
    Coverage coverage;
    CoverageCaveats caveats;
  };

  bool is_covered(Binary& binary) const {
    return is_own_or_named(binary, request_.libraries) && binary.has_line_table();
  }

  bool is_wanted(const std::string& path) const {
    const auto matches = [&](const std::vector<std::string>& globs) {
      return !globs.empty() &&
             (path_matches_any(globs, path) || path_matches_any(globs, real_source_path(path)));
    };
    if (matches(request_.exclude)) return false;
    return request_.include.empty() ? !is_system_source(path) : matches(request_.include);
  }

  PointRequest points_in(ModuleId module, Binary& binary) override {
    if (!is_covered(binary)) return {request_.with_counts};
    nothing_found_ = fmt::format(
        "no source file of {} is left to cover; check --coverage-include and "
        "--coverage-exclude",
        binary.path());
    LineTable table =
        binary.line_table([this](const std::string& path) { return is_wanted(path); });
    return modules_.emplace_back(module, binary, std::move(table), request_.with_counts)
        .plan()
        .request();
  }

  void save(const Coverage& now, const CoverageCaveats& caveats, bool is_checkpoint) try {
    for (const std::string& warning : request_.save(now, written_, caveats)) tell_user(warning);
  } catch (const Error& error) {
    const std::string copy = is_checkpoint ? "" : request_.rescue(now, caveats);
    if (copy.empty()) throw;
    throw Error("{}; the coverage of this run was saved in {} instead", error.what(), copy);
  }

  Findings collect() {
    Findings findings;
    SourceMerger merger;
    std::vector<std::pair<MeasuredSource, SourceCoverage*>> parts;
    const ProbeCatalog& catalog = engine_->results();
    for (const CoveredModule& module : modules_) {
      const PointResults results = catalog.point_results(module.id());
      const std::vector<std::string> omissions = module.describe_omissions(results);
      findings.caveats[module.program()] = {module.build(), {omissions.begin(), omissions.end()}};
      for (auto& [path, source] : module.sources(results)) {
        SourceCoverage& sum = merger.add(path, std::exchange(source.coverage, {}));
        parts.emplace_back(std::move(source), &sum);
      }
    }
    for (const auto& [part, sum] : parts) drop_unreliable_zeroes(part, *sum);
    findings.coverage = merger.take();
    std::erase_if(findings.coverage,
                  [](const auto& source) { return source.second.lines.empty(); });
    for (auto& source : findings.coverage) {
      source.second.runs = 1;
      if (!request_.with_counts) reduce_to_hits(source.second);
    }
    if (!modules_.empty()) add_problems(findings.caveats[modules_.front().program()].lines);
    return findings;
  }

  // Where only some processes took the probes, leaving out every zero would show 100%.
  void add_problems(std::set<std::string>& caveats) const {
    std::set<std::string> problems = engine_->catalog().problems;
    for (const std::string& note : request_.notes ? request_.notes() : std::vector<std::string>()) {
      if (note.starts_with(kIncompleteNotePrefix)) problems.insert(note);
    }
    caveats.insert(problems.begin(), problems.end());
    if (problems.empty()) return;
    caveats.insert(
        "coverage may be too low: a line that ran only in a process without probes is shown as not "
        "run");
  }

  std::string explain_emptiness(const CoverageCaveats& caveats) const {
    std::vector<std::string> reasons;
    for (const auto& module : caveats) {
      reasons.insert(reasons.end(), module.second.lines.begin(), module.second.lines.end());
    }
    return reasons.empty() ? nothing_found_ : "no line could be measured: " + reasons.front();
  }

  CoverageRequest request_;
  std::shared_ptr<ProbeEngine> engine_;
  std::vector<CoveredModule> modules_;
  std::string nothing_found_ =
      "no program that ran has a line table, which coverage needs; build with -g";
  Coverage saved_;    // The engine's counts at the last flush,
  Coverage dumped_;   // and at the last that was no checkpoint.
  Coverage written_;  // What the files hold of the engine's present counts.
};

}  // namespace

std::unique_ptr<Instrument> make_coverage_instrument(CoverageRequest request,
                                                     std::shared_ptr<ProbeEngine> engine) {
  return std::make_unique<CoverageInstrument>(std::move(request), std::move(engine));
}

}  // namespace sprof
