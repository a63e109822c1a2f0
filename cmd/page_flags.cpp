// What the HTML page needs to know of the command that writes it.
#include <algorithm>
#include <array>

#include "cmd/view_flags.hpp"
#include "profile/python_frames.hpp"

namespace sprof {
namespace {

// The flags that change a figure or a name. The page repeats them in the command that it shows.
constexpr std::array<std::string_view, 22> kFlagsOfFigures = {
    "--focus", "--ignore",     "--module",      "--thread", "--process",     "--label",
    "--state", "--from",       "--to",          "--during", "--slower-than", "--hide",
    "--show",  "--kernel",     "--top",         "--inline", "--no-inline",   "--no-python",
    "--rate",  "--full-names", "--sample-type", "--measure"};

}  // namespace

void ViewFlags::keep_kernel_frames_for_page() {
  // These give other results with the kernel's frames than without.
  const bool picks_frames = !filter_.focus.empty() || !filter_.ignore.empty() ||
                            !filter_.modules.empty() || !frames_.empty() || top_.value_or(0) > 0;
  keeps_kernel_frames_ = format_ == OutputFormat::Html && !picks_frames;
}

void ViewFlags::keep_unfolded_for_page(const std::vector<Profile*>& profiles) {
  const auto has_python = [](const Profile* profile) { return has_python_frames(*profile); };
  if (format_ != OutputFormat::Html) return;
  if (!without_inlines_ && std::ranges::none_of(profiles, has_python)) return;
  for (const Profile* profile : profiles) unfolded_.push_back(*profile);
}

PageOptions ViewFlags::page_options() const {
  PageOptions page{
      .from = filter_.from, .to = filter_.to, .ranking = ranking(), .unfolded = unfolded_};
  for (const CLI::Option* option : parser_->get_options()) {
    const std::string name = option->get_name();
    if (std::ranges::find(kFlagsOfFigures, name) == kFlagsOfFigures.end()) continue;
    for (const std::string& value : option->results()) {
      page.flags.push_back({name});
      if (option->get_expected_max() > 0) page.flags.back().push_back(value);
    }
  }
  size_t files = 0;
  for (const CLI::Option* option : parser_->parse_order()) {
    if (option->get_positional()) page.files.push_back(option->results()[files++]);
    if (option->get_name() == "--vs") page.files.emplace_back("--vs");
  }
  return page;
}

}  // namespace sprof
