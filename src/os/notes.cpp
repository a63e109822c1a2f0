#include "os/notes.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "os/procfs.hpp"

namespace sprof {

void Notes::enter(std::string text, pid_t pid, bool is_loss) {
  constexpr size_t kLimit = 40;
  auto note = std::find_if(notes_.begin(), notes_.end(),
                           [&](const Note& each) { return each.text == text; });
  if (note == notes_.end()) {
    if (notes_.size() >= (is_loss ? 2 * kLimit : kLimit)) {
      has_overflowed_ = true;
      return;
    }
    note = notes_.insert(note, {std::move(text), is_loss});
  }
  if (pid == 0 || !note->processes.insert(pid).second || note->processes.size() > 1) return;
  const std::string name = status_of(pid).name;
  note->first_process =
      name.empty() ? fmt::format("process {}", pid) : fmt::format("process {} ({})", pid, name);
}

std::vector<std::string> Notes::lines() const {
  std::vector<std::string> lines;
  for (const Note& note : notes_) {
    std::string line = note.is_loss ? "incomplete: " : "";
    line += note.first_process;
    if (note.processes.size() > 1) line += fmt::format(" and {} more", note.processes.size() - 1);
    lines.push_back(line + (note.processes.empty() ? "" : ": ") + note.text);
  }
  if (has_overflowed_) lines.emplace_back("further notes were left out");
  return lines;
}

}  // namespace sprof
