#include "record/coverage_instrument.hpp"

#include <fmt/ranges.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/tell_user.hpp"
#include "base/text.hpp"
#include "probes/probe_engine.hpp"
#include "record/coverage_plan.hpp"

namespace sprof {
namespace {

constexpr std::array<std::string_view, 5> kSystemSourcePlaces = {
    "/usr/include/", "/usr/local/include/", "/usr/lib/", "/usr/src/rustc-", "/rustc/"};
constexpr std::array<std::string_view, 7> kSystemBinaryPlaces = {
    "/lib", "/usr/lib", "/bin/", "/usr/bin/", "/sbin/", "/usr/sbin/", "["};
constexpr std::array kSystemLibraryDirectories = {"/usr/lib/x86_64-linux-gnu/",
                                                  "/usr/lib/i386-linux-gnu/", "/usr/lib32/",
                                                  "/usr/lib64/", "/usr/lib/"};

bool is_below_any(std::string_view path, std::span<const std::string_view> places) {
  return std::any_of(places.begin(), places.end(),
                     [&](std::string_view place) { return path.starts_with(place); });
}

// A glob may also match the end of a path, from any directory on.
bool path_matches_any(const std::vector<std::string>& globs, const std::string& path) {
  return std::any_of(globs.begin(), globs.end(), [&](const std::string& glob) {
    return glob_matches(glob, path) || glob_matches("*/" + glob, path);
  });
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

// FNV-1a. Files keep these numbers, so the function must never change.
uint32_t fingerprint(std::initializer_list<std::string_view> parts) {
  uint32_t hash = 2166136261;
  for (const std::string_view part : parts) {
    for (const char byte : part) hash = (hash ^ static_cast<uint8_t>(byte)) * 16777619;
  }
  return hash;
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
    if (!has_hope && !is_below_any(program.path(), kSystemBinaryPlaces)) {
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
    const Coverage coverage = collect(&notes);
    if (coverage.empty()) return;
    CoverageTotals totals;
    for (const auto& source : coverage) totals.add(source.second);
    notes.push_back(
        fmt::format("coverage: {} of {} lines and {} of {} functions ran; see 'sprof report {}'",
                    totals.lines.hit, totals.lines.all, totals.functions.hit, totals.functions.all,
                    request_.destination));
  }

  void flush(bool is_checkpoint) override {
    Coverage now = collect(nullptr);
    if (now.empty() && !is_checkpoint) throw Error("{}", nothing_found_);
    if (now != saved_) {
      for (const std::string& warning : request_.save(now, written_)) tell_user(warning);
    }
    if (!is_checkpoint) dumped_ = now;
    saved_ = std::move(now);
  }

 private:
  struct CoveredModule {
    ModuleId id;
    std::string path;
    CoveragePlan plan;
    uint32_t program = 0;
    uint32_t build = 0;
    std::vector<uint32_t> stamps;  // By file.
  };

  bool is_covered(Binary& binary) const {
    const bool is_asked_for = binary.is_program() ||
                              !is_below_any(binary.path(), kSystemBinaryPlaces) ||
                              path_matches_any(request_.libraries, binary.path()) ||
                              path_matches_any(request_.libraries, binary.soname());
    return is_asked_for && binary.has_line_table();
  }

  bool is_wanted(const std::string& path) const {
    if (path_matches_any(request_.exclude, path)) return false;
    return request_.include.empty() ? !is_below_any(path, kSystemSourcePlaces)
                                    : path_matches_any(request_.include, path);
  }

  PointRequest points_in(ModuleId module, Binary& binary) override {
    if (!is_covered(binary)) return {request_.with_counts};
    nothing_found_ = fmt::format(
        "no source file of {} is left to cover; check --coverage-include and "
        "--coverage-exclude",
        binary.path());
    LineTable table =
        binary.line_table([this](const std::string& path) { return is_wanted(path); });
    CoveredModule& covered = modules_.emplace_back(
        CoveredModule{module, binary.path(), {binary, std::move(table), request_.with_counts}});
    identify(covered, binary);
    return covered.plan.request();
  }

  // Counts and hits must not be added to each other, so each is a build of its own.
  void identify(CoveredModule& module, Binary& binary) const {
    const std::string_view kind = request_.with_counts ? "counts" : "hits";
    module.program = fingerprint({binary.path()});
    module.build = fingerprint({kind, binary.build_id()});
    for (const Segment& segment : binary.segments()) {
      if (!binary.build_id().empty() || !segment.executable) continue;
      const std::span<const uint8_t> code = binary.bytes_at(segment.range.start);
      module.build += fingerprint({{reinterpret_cast<const char*>(code.data()), code.size()}});
    }
    const LineTable& table = module.plan.table();
    for (size_t file = 0; file < table.files.size(); ++file) {
      struct stat status {};
      const bool is_regular =
          stat(table.files[file].c_str(), &status) == 0 && S_ISREG(status.st_mode);
      const std::optional<std::string> text =
          is_regular ? read_file(table.files[file]) : std::nullopt;
      module.stamps.push_back(text ? fingerprint({kind, table.compilers[file], *text}) : 0);
    }
  }

  Coverage collect(std::vector<std::string>* notes) {
    Coverage coverage;
    auto& harvest = engine_->results();
    for (const CoveredModule& module : modules_) {
      const PointResults results = harvest.point_results(module.id);
      if (notes != nullptr) describe_refusals(module, results.refused, *notes);
      std::vector<SourceCoverage> sources = module.plan.interpret(results);
      for (size_t file = 0; file < sources.size(); ++file) {
        if (sources[file].lines.empty()) continue;
        sources[file].stamp = module.stamps[file];
        for (auto& function : sources[file].functions) {
          function.second.program = module.program;
          function.second.build = module.build;
        }
        coverage[module.plan.table().files[file]].add(sources[file]);
      }
    }
    for (auto& source : coverage) {
      source.second.runs = 1;
      if (!request_.with_counts) reduce_to_hits(source.second);
    }
    return coverage;
  }

  static void describe_refusals(const CoveredModule& module,
                                const std::vector<RefusedPoint>& refused,
                                std::vector<std::string>& notes) {
    constexpr size_t kMostListed = 10;
    for (const RefusedPoint& point :
         std::span(refused).first(std::min(refused.size(), kMostListed))) {
      notes.push_back(fmt::format("coverage leaves out {}+{:#x}{}: {}", file_name(module.path),
                                  point.address.value, module.plan.describe(point.address),
                                  point.reason));
    }
    if (refused.size() > kMostListed) {
      notes.push_back(fmt::format("coverage leaves out {} more addresses of {}",
                                  refused.size() - kMostListed, file_name(module.path)));
    }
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
