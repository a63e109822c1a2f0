#include "profile/note_sum.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "profile/profile.hpp"

namespace sprof {
namespace {

constexpr size_t kMostNotes = 50;
constexpr size_t kMostFilesNamed = 3;

}  // namespace

void NoteSum::add(const std::vector<std::string>& notes, const std::string& file) {
  ++file_count_;
  for (const std::string& text : notes) {
    auto note = std::ranges::find(notes_, text, &Note::text);
    if (note == notes_.end()) {
      // Other notes must not crowd out the one that says that the sum is incomplete.
      if (notes_.size() >=
          (text.starts_with(kIncompleteNotePrefix) ? kMostNotes + 3 : kMostNotes)) {
        has_more_ = true;
        continue;
      }
      note = notes_.insert(note, {text});
    }
    if (std::exchange(note->last_file, file_count_) == file_count_) continue;
    ++note->file_count;
    if (!file.empty() && note->first_files.size() < kMostFilesNamed) {
      note->first_files.push_back(file);
    }
  }
}

std::vector<std::string> NoteSum::notes() const {
  std::vector<std::string> lines;
  for (const Note& note : notes_) {
    lines.push_back(note.text);
    if (note.file_count == file_count_ || note.first_files.empty()) continue;
    const size_t unnamed = note.file_count - note.first_files.size();
    lines.back() += fmt::format(" (in {}{})", fmt::join(note.first_files, ", "),
                                unnamed > 0 ? fmt::format(" and {} more", unnamed) : "");
  }
  if (has_more_) lines.emplace_back("the files have further notes");
  return lines;
}

}  // namespace sprof
