#include "record/real_program.hpp"

#include <algorithm>
#include <array>
#include <sstream>

#include "base/text.hpp"
#include "os/procfs.hpp"
#include "record/program_traits.hpp"

namespace sprof {
namespace {

// Of glibc's loader and musl's.
constexpr std::array<std::string_view, 7> kLoaderOptionsWithValue = {
    "--library-path",         "--inhibit-rpath",    "--audit", "--preload", "--argv0",
    "--glibc-hwcaps-prepend", "--glibc-hwcaps-mask"};

// Empty if there is none.
std::string operand_of_loader(std::span<const std::string> words) {
  size_t index = 1;
  while (index < words.size() && words[index].starts_with("--")) {
    const std::string& option = words[index++];
    if (option == "--") break;
    if (std::ranges::count(kLoaderOptionsWithValue, option) != 0) ++index;
  }
  return index < words.size() ? words[index] : "";
}

bool is_loader_at(const std::string& path) {
  const std::shared_ptr<Binary> binary = open_program(path);
  return binary && binary->is_loader();
}

bool is_program_at(const std::string& path) {
  // Merely opening a pipe would take its writer away.
  const auto binary = version_of_regular_file(path) ? open_program(path) : nullptr;
  return binary && binary->is_program();
}

}  // namespace

std::string program_of_command(const std::string& path, std::span<const std::string> words) {
  const std::string operand = is_loader_at(path) ? operand_of_loader(words) : "";
  return is_program_at(operand) ? operand : path;
}

std::string program_of_process(pid_t tid) {
  std::string executable = proc_path(tid, "exe");
  // This runs at every exec, so the name is asked first.
  const std::string link = read_link(executable);
  const bool may_be_loader = file_name(link).starts_with("ld") || file_name(link) == "libc.so";
  if (!may_be_loader || !is_loader_at(executable)) return executable;

  const std::string root = proc_path(tid, "root");
  for (const Mapping& mapping : read_mappings(tid)) {
    if (mapping.executable && is_program_at(root + mapping.path)) return root + mapping.path;
  }
  std::vector<std::string> words;
  std::istringstream command(read_file(proc_path(tid, "cmdline")).value_or(""));
  for (std::string word; std::getline(command, word, '\0');) words.push_back(word);
  const std::string operand = operand_of_loader(words);
  std::string path = (operand.starts_with('/') ? root : proc_path(tid, "cwd/")) + operand;
  return is_program_at(path) ? path : executable;
}

std::shared_ptr<Binary> program_among(const CodeMap& code) {
  for (const CodeMapping& mapping : code.mappings()) {
    if (mapping.binary && mapping.binary->is_program()) return mapping.binary;
  }
  return nullptr;
}

}  // namespace sprof
