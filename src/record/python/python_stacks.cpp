#include "record/python/python_stacks.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <sstream>

#include "base/text.hpp"
#include "record/program_traits.hpp"
#include "record/python/python_process.hpp"
#include "record/record_options.hpp"
#include "tracer/diagnosis.hpp"

namespace sprof {
namespace {

// Goes by the name in the first line. One that has env find the interpreter could mean any
// version, and a wrong guess only costs the stops.
bool is_python_script(const std::string& path) {
  constexpr size_t kLongestFirstLine = 256;
  std::string line(kLongestFirstLine, '\0');
  const FileDescriptor file = FileDescriptor::open(path, O_RDONLY | O_NONBLOCK);
  if (!file || pread(file.get(), line.data(), line.size(), 0) < 0 || !line.starts_with("#!")) {
    return false;
  }
  std::istringstream words(line.substr(2, line.find('\n') - 2));
  std::string word;
  words >> word;
  if (file_name(word) != "env") {
    const auto interpreter = version_of_regular_file(word) ? open_program(word) : nullptr;
    return interpreter && is_python_program(*interpreter);
  }
  while (words >> word && (word.starts_with('-') || word.find('=') != word.npos)) continue;
  return word == "python" || word.starts_with("python3");
}

bool passes_all_to_malloc(pid_t tid) {
  const std::string environment = read_file(proc_path(tid, "environ")).value_or("");
  const char* allocator = variable_in(environment, "PYTHONMALLOC");
  return allocator != nullptr && std::string_view(allocator).starts_with("malloc");
}

}  // namespace

PythonStacks::PythonStacks(const RecordOptions& options, ModuleTable& modules, Notes& notes)
    : options_(options), modules_(modules), notes_(notes), lines_(modules) {}

PythonStacks::~PythonStacks() = default;

bool PythonStacks::is_wanted() const {
  return options_.python_frames && options_.unwind != UnwindMethod::None;
}

bool PythonStacks::may_choose_stops() const {
  return is_wanted() && options_.clock == ClockKind::Auto && options_.frequency != 0 &&
         options_.events.empty();
}

bool PythonStacks::choose_stops() {
  notes_.add(
      "the ptrace clock was chosen, since Python frames can be read only in a stop; "
      "--no-python records without them");
  return true;
}

bool PythonStacks::wants_stops_for_command(const std::string& program, pid_t launched,
                                           const Check& is_harmless) {
  if (!may_choose_stops()) return false;
  const std::shared_ptr<Binary> binary = open_program(program);
  return (binary ? is_python_program(*binary) : is_python_script(program)) &&
         looks_traceable(launched) && is_harmless(launched) && choose_stops();
}

bool PythonStacks::wants_stops_for(const std::vector<pid_t>& pids, const Check& is_harmless) {
  const auto runs_python = [this](pid_t pid) {
    const CodeMap code = modules_.read_code_map(pid, live_thread_or_leader(pid));
    return std::ranges::any_of(code.mappings(), [this](const CodeMapping& mapping) {
      const Finding& finding = finding_in(mapping);
      return finding && *finding;
    });
  };
  return may_choose_stops() && std::ranges::any_of(pids, runs_python) &&
         std::ranges::all_of(pids, looks_traceable) && std::ranges::all_of(pids, is_harmless) &&
         choose_stops();
}

const PythonStacks::Finding& PythonStacks::finding_in(const CodeMapping& mapping) {
  const auto [entry, is_new] = findings_.try_emplace(mapping.module);
  if (is_new && mapping.binary) entry->second = find_python_interpreter(*mapping.binary);
  return entry->second;
}

PythonStacks::Watched& PythonStacks::watch(pid_t pid, const CodeMap& code) {
  Watched& process = processes_[pid];
  if (std::exchange(process.code_version, code.version()) == code.version()) return process;
  const CodeMapping* chosen = nullptr;
  for (const CodeMapping& mapping : code.mappings()) {
    // An extension that links libpython brings in a second copy, which the program's overrides.
    if (finding_in(mapping) && (chosen == nullptr || mapping.binary->is_program()))
      chosen = &mapping;
  }
  if (chosen == nullptr) return process;
  process.has_interpreter = true;
  const Result<PythonInterpreter>& interpreter = *finding_in(*chosen);
  if (!is_wanted() || (process.python && process.python->is_at(*chosen))) return process;
  if (interpreter) {
    process.python = std::make_unique<PythonProcess>(*interpreter, *chosen, lines_);
  } else {
    notes_.add(
        fmt::format("no Python frames from {}: {}", chosen->binary->path(), interpreter.reason()));
  }
  return process;
}

void PythonStacks::copy_in_stop(const RawSample& sample) {
  const auto found = processes_.find(sample.task.pid);
  if (found != processes_.end() && found->second.python && options_.clock != ClockKind::Perf) {
    found->second.python->copy_in_stop(sample);
  }
}

void PythonStacks::add_to_sample(RawSample& sample, const Walk& walk, const CodeMap& code,
                                 std::vector<Frame>& frames) {
  PythonProcess* python = is_wanted() ? watch(sample.task.pid, code).python.get() : nullptr;
  if (python == nullptr) return;
  if (sample.memory != nullptr && options_.clock != ClockKind::Perf) {
    sample.has_read_heap = python->add_frames(sample, walk, frames);
  } else if (python->is_in(frames) && options_.clock == ClockKind::Perf) {
    notes_.add("no Python frames: they can be read only in a stop, and --clock perf makes none");
  } else {
    sample.needs_stops = python->is_in(frames);
  }
}

void PythonStacks::add_to_allocation(const RawSample& sample, const Walk& walk, const CodeMap& code,
                                     std::vector<Frame>& frames) {
  Watched& process = watch(sample.task.pid, code);
  if (process.has_interpreter && !std::exchange(process.has_explained_allocator, true) &&
      !passes_all_to_malloc(sample.task.tid)) {
    notes_.add(
        "Python's own allocator hides objects of up to 512 bytes from --heap; run it with "
        "PYTHONMALLOC=malloc to see them");
  }
  if (process.python) process.python->add_frames(sample, walk, frames);
}

void PythonStacks::forget_program(pid_t pid) {
  processes_.erase(pid);
}

void PythonStacks::forget_thread(TaskId task) {
  const auto found = processes_.find(task.pid);
  if (found != processes_.end() && found->second.python)
    found->second.python->forget_thread(task.tid);
}

}  // namespace sprof
