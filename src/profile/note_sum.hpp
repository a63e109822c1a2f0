#pragma once

#include <string>
#include <vector>

namespace sprof {

// The notes of several profiles: each once, with its files unless all of them have it.
class NoteSum {
 public:
  // The file's name may be empty.
  void add(const std::vector<std::string>& notes, const std::string& file);
  std::vector<std::string> notes() const;

 private:
  struct Note {
    std::string text;
    std::vector<std::string> first_files;
    size_t file_count = 0;
    size_t last_file = 0;  // Counted from 1.
  };

  std::vector<Note> notes_;
  size_t file_count_ = 0;
  bool has_more_ = false;
};

}  // namespace sprof
