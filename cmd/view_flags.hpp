#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cmd/command.hpp"
#include "formats/detect.hpp"
#include "formats/output_format.hpp"
#include "profile/filter/filter.hpp"
#include "profile/filter/hidden_frames.hpp"
#include "report/html/html.hpp"
#include "report/text/text_style.hpp"

namespace sprof {

// The options that `report` and `diff` share: what to keep, how to name it, and where it goes.
class ViewFlags {
 public:
  void declare(CLI::App& parser, std::vector<OutputFormat> formats);

  // Checks the options against one another and the files, before any work.
  void validate(const std::vector<std::string>& inputs, bool lists_calls = false);

  OutputFormat format() const { return format_; }
  bool is_brief() const { return brief_; }
  bool uses_debuginfod() const { return debuginfod_; }
  const Filter& filter() const { return filter_; }
  const FrameChoice& frames() const { return frames_; }
  ReadOptions read_options() const { return {sample_type_, rate_.value_or(0)}; }
  GraphOptions graph_options() const;
  TextStyle style() const;

  // Unless told otherwise, text on a terminal has only `terminal_rows` rows.
  Ranking ranking(size_t terminal_rows = 0) const;

  // Applies --kernel and --no-python, which come before any filter.
  void choose_frames(const std::vector<Profile*>& profiles) const;

  // What a lock's holder did is told from all its samples. Nothing if no filter could take them.
  std::optional<Profile> copy_for_lock_holders(const Profile& profile) const;

  // Applies the filters, then folds and hides frames. An Error if the filters leave nothing at all.
  void prepare(const std::vector<Profile*>& profiles);
  void show_native_frames() { no_python_ = true; }
  void write(std::string_view bytes) const;

  // The page has a switch for the kernel's frames. Comes before choose_frames().
  void keep_kernel_frames_for_page();
  PageOptions page_options() const;  // After prepare().

 private:
  void keep_unfolded_for_page(const std::vector<Profile*>& profiles);

  const CLI::App* parser_ = nullptr;
  bool keeps_kernel_frames_ = false;
  std::vector<Profile> unfolded_;
  std::vector<OutputFormat> formats_;
  std::string format_name_;
  OutputFormat format_ = OutputFormat::Text;
  std::string output_;
  Filter filter_;
  FrameChoice frames_;
  std::optional<long> top_;
  std::string sort_;
  bool with_inlines_ = false;
  bool without_inlines_ = false;
  bool no_python_ = false;
  bool full_names_ = false;
  bool short_names_ = false;
  bool with_kernel_frames_ = false;
  bool brief_ = false;
  bool debuginfod_ = false;
  std::string sample_type_;
  std::optional<double> rate_;
};

}  // namespace sprof
