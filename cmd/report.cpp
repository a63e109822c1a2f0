#include <unistd.h>

#include <memory>

#include "base/error.hpp"
#include "base/file_descriptor.hpp"
#include "cmd/report_commands.hpp"
#include "formats/folded.hpp"
#include "formats/gmon.hpp"
#include "formats/gzip.hpp"
#include "formats/pprof.hpp"
#include "formats/profile_files.hpp"
#include "profile/limits.hpp"
#include "report/json.hpp"
#include "report/text_view.hpp"

namespace sprof {
namespace {

struct ReportOptions {
  std::string file = "gmon.out";
  std::string format = "text";
};

Profile load_recording(const std::string& path) {
  std::optional<std::string> bytes = read_file(checkpoint_path(path));
  if (!bytes) bytes = read_file(path);
  if (bytes && !run_id_of_gmon(*bytes).empty()) bytes = read_file(companion_path(path));
  if (!bytes) throw Error("cannot read {}: {}", path, errno_text(errno));
  return read_pprof(gunzip(*bytes, kMaxFileBytes));
}

int run_report(const ReportOptions& options) {
  const Profile profile = load_recording(options.file);
  const CallGraph graph(profile);
  const TextView view{graph, text_style_for(STDOUT_FILENO)};
  write_all(STDOUT_FILENO, options.format == "json"     ? json_report(graph, {})
                           : options.format == "folded" ? write_folded(graph)
                                                        : view.header() + '\n' + flat_view(view));
  return 0;
}

}  // namespace

Command report_command() {
  const auto options = std::make_shared<ReportOptions>();
  return {
      .name = "report",
      .description = "Show where the time went",
      .options = {{"--format", "FORMAT", &options->format, "Output", {"text", "json", "folded"}},
                  {"FILE", "", &options->file, "The profile (default: gmon.out)"}},
      .action = [options] { return run_report(*options); }};
}

}  // namespace sprof
