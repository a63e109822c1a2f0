#include "profile/coverage/coverage_sources.hpp"

#include <cxxabi.h>
#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <memory>

#include "base/file_descriptor.hpp"
#include "base/text.hpp"
#include "profile/limits.hpp"
#include "profile/names.hpp"

namespace sprof {
namespace {

// The word in the source: "push" for every instance of Stack<T>::push. Empty if that is unknown.
std::string name_in_source(const std::string& linked) {
  if (linked.starts_with("_R") || linked.find(kMergedNameSeparator) != linked.npos) return "";
  const std::unique_ptr<char, decltype(&free)> demangled(
      linked.starts_with("_Z") ? abi::__cxa_demangle(linked.c_str(), nullptr, nullptr, nullptr)
                               : nullptr,
      free);
  const std::string name = short_name(demangled ? demangled.get() : linked);
  return name.find("operator") != name.npos ? "" : name.substr(name.rfind(':') + 1);
}

// One line starts other functions in the two, or a function starts inside one that its side lacks.
bool contradict(const SourceCoverage& known, const SourceCoverage& source) {
  uint32_t last_line = 0;
  for (const auto& [key, function] : source.functions) {
    if (std::exchange(last_line, key.line) == key.line) continue;
    const auto rivals = known.functions_on(key.line);
    if (!rivals.empty()) {
      const auto is_known = [&](const auto& own) { return known.functions.contains(own.first); };
      const auto all = source.functions_on(key.line);
      if (std::any_of(all.begin(), all.end(), is_known)) continue;
      const std::string ours = name_in_source(key.name);
      const std::string theirs = name_in_source(rivals.begin()->first.name);
      if (ours != theirs && !ours.empty() && !theirs.empty()) return true;
      continue;
    }
    const auto after = rivals.end();
    if (after != known.functions.end() && after->first.line <= function.end_line &&
        source.functions_on(after->first.line).empty()) {
      return true;
    }
    if (after != known.functions.begin() && std::prev(after)->second.end_line >= key.line &&
        source.functions_on(std::prev(after)->first.line).empty()) {
      return true;
    }
  }
  return false;
}

// Whether most functions are named on their first lines. A macro may hide the others.
bool fits_text(const SourceCoverage& source, std::string_view text) {
  int votes = 0;
  uint32_t number = 1;
  for (const auto& function : source.functions) {
    for (; number < function.first.line && !text.empty(); ++number) take_line(text);
    const std::string name = name_in_source(function.first.name);
    if (!name.empty()) votes += text.substr(0, text.find('\n')).find(name) != text.npos ? 1 : -1;
  }
  return votes > 0;
}

// Every program has a main, so that one is no sign of kinship between different paths.
bool share_function(const SourceCoverage& known, const SourceCoverage& source, bool counts_main) {
  return std::any_of(source.functions.begin(), source.functions.end(), [&](const auto& function) {
    return (counts_main || function.first.name != "main") &&
           known.functions.contains(function.first);
  });
}

// One text, compiled with the same options, gives a function the same lines.
bool differ_in_lines(const SourceCoverage& known, const SourceCoverage& source) {
  if (known.stamp != source.stamp || known.stamp == 0) return false;
  const auto known_lines = known.lines_by_function();
  const auto lines = source.lines_by_function();
  return std::any_of(source.functions.begin(), source.functions.end(), [&](const auto& function) {
    const uint32_t line = function.first.line;
    return known.functions.contains(function.first) && known_lines.at(line) != lines.at(line);
  });
}

// Units use different parts of a header, but each has the whole of its own source file.
bool is_unit_source(const std::string& path) {
  const auto endings = {".c", ".cc", ".cpp", ".cxx", ".C"};
  return std::any_of(endings.begin(), endings.end(),
                     [&](const char* ending) { return path.ends_with(ending); });
}

bool are_one_under_one_path(const std::string& path, const SourceCoverage& known,
                            const SourceCoverage& source) {
  const bool is_contradicted = contradict(known, source);
  if (!is_contradicted && !is_unit_source(path)) return true;
  if (const std::optional<std::string> text = read_source_text(path)) {
    const bool known_fits = fits_text(known, *text);
    const bool source_fits = fits_text(source, *text);
    // One file may be compiled twice, with macros that give its functions other names.
    if (path.starts_with('/')) return !is_contradicted || known_fits == source_fits;
    if (known_fits && source_fits && !share_function(known, source, true)) return !is_contradicted;
  }
  if (is_contradicted || !share_function(known, source, true)) return false;
  const auto has_key = [](const auto& a, const auto& b) { return a.first == b.first; };
  const bool is_one_module =
      known.functions.begin()->second.build == source.functions.begin()->second.build;
  if (is_one_module && !std::equal(known.functions.begin(), known.functions.end(),
                                   source.functions.begin(), source.functions.end(), has_key)) {
    return false;
  }
  return !differ_in_lines(known, source);
}

// Whether `relative`, from a directory that is not known, can lead to `path`.
bool may_lead_to(std::string_view relative, const std::string& path) {
  if (!path.starts_with('/') && !relative.starts_with("../")) return false;
  while (relative.starts_with("../")) relative.remove_prefix(3);
  return !relative.starts_with('/') && ("/" + path).ends_with(fmt::format("/{}", relative));
}

bool are_one_under_two_paths(const std::string& known_path, const SourceCoverage& known,
                             const std::string& path, const SourceCoverage& source) {
  if (known_path.starts_with('/') && path.starts_with('/')) return false;
  if (contradict(known, source)) return false;
  std::error_code error;
  const bool both_exist =
      std::filesystem::exists(known_path, error) && std::filesystem::exists(path, error);
  if (both_exist) return std::filesystem::equivalent(known_path, path, error);
  return (may_lead_to(path, known_path) || may_lead_to(known_path, path)) &&
         share_function(known, source, false);
}

}  // namespace

std::string real_source_path(const std::string& path) {
  if (!path.starts_with('/')) return path;
  std::error_code error;
  const std::string real = std::filesystem::canonical(path, error);
  return error ? path : real;
}

std::optional<std::string> read_source_text(const std::string& path) {
  std::error_code error;  // Also for what is no regular file.
  if (std::filesystem::file_size(path, error) > kMaxFileBytes || error) return std::nullopt;
  return read_file(path);
}

std::string unused_source_path(const std::string& path, const SourceCoverage& source,
                               const std::function<bool(const std::string&)>& is_used) {
  const std::string_view name = file_name(path);
  std::string tag =
      source.functions.empty() ? "" : name_in_source(source.functions.begin()->first.name);
  std::erase_if(tag, [](unsigned char byte) { return std::isalnum(byte) == 0 && byte != '_'; });
  std::string unused = path;
  for (int number = 1; is_used(unused); ++number) {
    unused = fmt::format("{}[with-{}{}]/{}", path.substr(0, path.size() - name.size()), tag,
                         number > 1 ? fmt::format("-{}", number) : "", name);
  }
  return unused;
}

std::string compiled_path(const std::string& path) {
  const std::string_view name = file_name(path);
  const std::string directory = path.substr(0, path.size() - name.size());
  if (!directory.ends_with("]/")) return path;
  const size_t start = directory.rfind('/', directory.size() - 2) + 1;
  if (!std::string_view(directory).substr(start).starts_with("[with-")) return path;
  return directory.substr(0, start).append(name);
}

std::string describe_namesake(const std::string& tagged_path) {
  return fmt::format(
      "different source files were compiled as {}, as after -ffile-prefix-map; one is shown as {}",
      compiled_path(tagged_path), tagged_path);
}

bool is_same_source(const std::string& known_path, const SourceCoverage& known,
                    const std::string& path, const SourceCoverage& source) {
  const bool has_digests = known.digest != 0 && source.digest != 0;
  if (has_digests && known.digest != source.digest) return false;
  if (known_path != path) return are_one_under_two_paths(known_path, known, path, source);
  return has_digests || known.functions.empty() || source.functions.empty() ||
         are_one_under_one_path(path, known, source);
}

bool is_edited_source(const std::string& path, const SourceCoverage& old,
                      const SourceCoverage& now) {
  if (old.stamp == now.stamp) return false;
  if (path.starts_with('/') && version_of_regular_file(path)) return true;
  std::set<std::string_view> names;
  for (const auto& function : old.functions) names.insert(function.first.name);
  names.erase("main");
  return std::any_of(now.functions.begin(), now.functions.end(),
                     [&](const auto& function) { return names.contains(function.first.name); });
}

std::string SourceMerger::place_of(const std::string& path, const SourceCoverage& source) const {
  if (compiled_path(path) != path) return path;  // It was told apart before.
  const auto exact = coverage_.find(path);
  if (exact != coverage_.end() && is_same_source(path, exact->second, path, source)) return path;
  const auto [first, last] = paths_by_name_.equal_range(file_name(path));
  for (auto each = first; each != last; ++each) {
    const std::string& other = each->second;
    if (other != path && is_same_source(compiled_path(other), coverage_.at(other), path, source)) {
      return other;
    }
  }
  return unused_source_path(path, source,
                            [&](const std::string& other) { return coverage_.contains(other); });
}

SourceCoverage& SourceMerger::add(const std::string& path, SourceCoverage source) {
  const auto [real, is_new_path] = real_paths_.try_emplace(path);
  if (is_new_path) real->second = real_source_path(path);
  const auto [sum, is_new] = coverage_.try_emplace(place_of(real->second, source));
  if (is_new) {
    paths_by_name_.emplace(file_name(sum->first), sum->first);
    sum->second = std::move(source);
  } else {
    sum->second.add(source);
  }
  return sum->second;
}

void SourceMerger::add_all(Coverage sources) {
  while (!sources.empty()) {
    Coverage::node_type source = sources.extract(sources.begin());
    if (compiled_path(source.key()) != source.key()) {
      tagged_.push_back(std::move(source));
    } else if (!source.key().starts_with('/')) {
      relative_.push_back(std::move(source));
    } else {
      add(source.key(), std::move(source.mapped()));
    }
  }
}

Coverage SourceMerger::take() {
  for (const auto* waiting : {&relative_, &tagged_}) {
    for (const Coverage::node_type& source : *waiting)
      add(source.key(), std::move(source.mapped()));
  }
  return std::move(coverage_);
}

}  // namespace sprof
