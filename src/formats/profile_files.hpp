#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "profile/profile.hpp"

// A recording on disk: PATH for gprof, and its companion with the whole profile.
namespace sprof {

std::string companion_path(const std::string& path);
std::string checkpoint_path(const std::string& path);

// A device, a pipe or a descriptor, which is written to and never renamed over.
bool is_stream(const std::string& path);

// Throws the Error that saving to `path` would, before any work is done.
void check_output_writable(const std::string& path);

// Where a recording may be put when its own place has failed, best first.
std::vector<std::string> rescue_directories();

struct SaveOptions {
  bool keep_previous_as_old = false;
};

struct SavedFiles {
  std::string gmon;
  std::string companion;        // Empty when `gmon` is a device or a pipe.
  std::string main_executable;  // The program that `gmon` describes; empty if there is none.
};

// Both files are whole on disk before either replaces the previous one. Removes the checkpoint.
SavedFiles save_profile(const Profile& profile, const std::string& path, SaveOptions options);
void save_checkpoint(Profile& profile, const std::string& path);

// Renames the pair at `path`, if there is one, to the pair at PATH.old.
void set_aside_previous(const std::string& path);
bool written_by_sprof(const std::string& path);

// Replaces a file at once or not at all; a device or a pipe is written to instead.
void write_output(const std::string& path, std::string_view bytes);

}  // namespace sprof
