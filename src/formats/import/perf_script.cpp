#include "formats/import/perf_script.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>
#include <utility>

#include "base/text.hpp"
#include "base/unicode.hpp"
#include "formats/import/other_text.hpp"
#include "formats/import/perf_script_lines.hpp"
#include "formats/import/perf_script_measures.hpp"
#include "formats/import/perf_script_stacks.hpp"
#include "profile/kernel_frames.hpp"
#include "profile/limits.hpp"

namespace sprof {
namespace perf_script {
namespace {

// sprof-report(1) states these.
constexpr size_t kMaxLineBytes = size_t{1} << 20;
constexpr size_t kMaxStackDepth = 100'000;

constexpr size_t kMaxNameBytes = 255;  // Of a thread or an event; longer ones are cut.

class ScriptReader {
 public:
  explicit ScriptReader(const ReadOptions& options)
      : options_(options), measures_(profile_.recording, options.folded_rate) {}

  void add_text(std::string_view text) {
    while (!text.empty()) {
      if (std::exchange(follows_return_, false) && text.starts_with('\n')) text.remove_prefix(1);
      const size_t length = length_of_line(text);
      if (unfinished_line_.size() + length > kMaxLineBytes) {
        throw Error("line {} is over the limit of {} MiB", line_number_ + 1, kMaxLineBytes >> 20);
      }
      unfinished_line_.append(text.substr(0, length));
      if (length == text.size()) return;
      follows_return_ = text[length] == '\r';
      text.remove_prefix(length + 1);
      end_line();
    }
  }

  Profile take() {
    end_line();
    end_sample();
    if (profile_.samples.empty()) throw Error("it holds no samples");
    if (!has_frames_) {
      throw Error(
          "its samples have no code addresses; print them with 'perf script -F +ip,+sym,+dso'");
    }
    measures_.show(options_.sample_type);
    name_processes();
    describe_recording();
    return std::move(profile_);
  }

 private:
  struct OpenSample {
    std::string thread_name;
    int pid = 0;
    int tid = 0;
    std::optional<nanoseconds> time;
    std::optional<uint64_t> period;
    std::string event;
    size_t line_number = 0;
    bool has_chain = false;
  };

  void end_line() {
    std::string_view text = unfinished_line_;
    if (++line_number_ == 1) text = without_byte_order_mark(text);
    read_line(text);
    unfinished_line_.clear();
  }

  void read_line(std::string_view line) {
    if (trimmed(line).empty()) return end_sample();
    if (is_comment(line)) return read_comment(line);
    if (line.starts_with('\t')) {
      if (!read_chain_line(line)) skip(line_number_);
      return;
    }
    const SampleLine sample = parse_sample_line(line);
    if (!sample.time && line.starts_with(' ') && open_) {
      // An editor or a terminal may have turned the tab into spaces.
      if ((frames_.empty() || open_->has_chain) && read_chain_line(line)) return;
      if (!sample.frame && !frames_.empty() && line.find_first_not_of(' ') == 2) {
        return read_position(parse_position_line(line));
      }
    }
    end_sample();
    if (sample.details.starts_with("PERF_RECORD_")) {
      profile_.recording.lost_samples += lost_samples_in(sample.details);
      return;
    }
    open_ = OpenSample{std::string(sample.thread_name.substr(0, kMaxNameBytes)),
                       sample.pid,
                       sample.tid,
                       sample.time,
                       sample.period,
                       std::string(sample.event.substr(0, kMaxNameBytes)),
                       line_number_};
    if (sample.frame) add_frame(*sample.frame);
  }

  void read_comment(std::string_view line) {
    constexpr std::string_view kCommand = "# cmdline : ";
    if (!line.starts_with(kCommand)) return;
    profile_.recording.command = trimmed(line.substr(kCommand.size()));
  }

  bool read_chain_line(std::string_view line) {
    const std::optional<FrameLine> frame = parse_frame_line(line);
    if (!frame) return false;
    if (!open_) open_ = OpenSample{};  // With `-F ip,sym`, a sample is only its frames.
    if (!std::exchange(open_->has_chain, true)) frames_.clear();
    add_frame(*frame);
    return true;
  }

  void add_frame(const FrameLine& frame) {
    if (frames_.size() == kMaxStackDepth) {
      throw Error("the stack at line {} has more than {} frames", line_number_, kMaxStackDepth);
    }
    frames_.push_back(
        {frame.address, std::string(frame.symbol), std::string(frame.module), frame.is_inlined});
  }

  void read_position(const PositionLine& position) {
    NamedFrame& frame = frames_.back();
    frame.file = position.file;
    frame.line = position.line;
    frame.is_inlined |= position.is_inlined;
  }

  void skip(size_t line_number) {
    if (skipped_lines_++ == 0) first_skipped_line_ = line_number;
  }

  void end_sample() {
    if (!open_) return;
    // perf's warnings are often saved with its output, and "Warning:" looks like an event.
    if (open_->time || !frames_.empty()) {
      add_sample(*open_);
    } else {
      skip(open_->line_number);
    }
    open_.reset();
    frames_.clear();
  }

  void add_sample(const OpenSample& sample) {
    const auto [measure, amount] = measures_.weigh(sample.event, sample.period);
    if (amount >= static_cast<uint64_t>(kMaxSum) - total_) {
      throw Error("its periods add up to more than 2^62");
    }
    total_ += amount;
    has_frames_ |= !frames_.empty();
    has_chains_ |= sample.has_chain;

    Sample row{.thread = thread_of(sample), .stack = stacks_.add(frames_)};
    if (user_part_of(profile_, row.stack) != row.stack) {
      row.state = ThreadState::InKernel;
      profile_.recording.has_kernel_time = true;
    }
    const SampleId id = rows_.intern(row);
    if (id == profile_.samples.size()) profile_.samples.push_back(row);
    check_table_size(profile_.samples.size(), "stacks");
    check_value_count(profile_.samples.size(),
                      profile_.recording.measures.size() - kFirstAddedMeasure);
    profile_.samples[id].values.add(measure, {static_cast<int64_t>(amount), 1});
    add_event(sample.time, {{}, static_cast<int64_t>(amount), id, measure});
  }

  ThreadId thread_of(const OpenSample& sample) {
    const auto [entry, is_new] = threads_.try_emplace({sample.pid, sample.tid, sample.thread_name},
                                                      static_cast<ThreadId>(threads_.size()));
    if (is_new) profile_.threads.push_back({sample.pid, sample.tid, sample.thread_name});
    check_table_size(threads_.size(), "threads");
    return entry->second;
  }

  // perf prints in order of time, give or take what its per-CPU buffers let through late.
  void add_event(std::optional<nanoseconds> time, Event event) {
    constexpr std::chrono::seconds kLargestDisorder(1);
    if (time && !origin_) {
      origin_ = *time - std::min<nanoseconds>(event.extent().length(), kLargestDisorder);
    }
    if (time && *time < std::exchange(previous_time_, *time)) ++backward_steps_;
    ++sample_count_;
    has_usable_times_ &=
        time && *time > *origin_ - kLargestDisorder && *time - *origin_ < nanoseconds(kMaxTime / 2);
    if (!has_usable_times_ || event.amount == 0) return;
    event.time = std::max(*time - *origin_, nanoseconds(0));
    profile_.events.add(event, profile_.samples);
    last_time_ = std::max(last_time_, event.time);
  }

  // A main thread's last name is the one that it has after exec.
  void name_processes() {
    std::map<int, std::string> names;
    for (const ProfiledThread& thread : profile_.threads) {
      if (thread.pid == thread.tid) names[thread.pid] = thread.name;
    }
    for (ProfiledThread& thread : profile_.threads) {
      if (thread.pid != 0) thread.process_name = names[thread.pid];
    }
  }

  void describe_recording() {
    Recording& recording = profile_.recording;
    if (const auto program = profile_.main_executable(); program && recording.command.empty()) {
      recording.command = profile_.module_name(*program);
    }
    Value time;
    for (const Sample& sample : profile_.samples) time += sample.values[kCpuTime];
    if (time.amount > 0) {
      recording.frequency = static_cast<unsigned>(
          std::lround(std::min(1e9 * double(time.samples) / double(time.amount), 1e9)));
    }
    has_usable_times_ &= backward_steps_ <= sample_count_ / 10;  // As with --deltatime.
    recording.has_times = has_usable_times_;
    if (has_usable_times_) {
      recording.duration = recording.elapsed = last_time_ + std::chrono::microseconds(1);
    } else {
      profile_.forget_times();
      if (origin_) {
        recording.notes.emplace_back(
            "its times are left out, since they are not in order or not of one recording");
      }
    }
    if (!has_chains_) {
      recording.notes.emplace_back(
          "the samples have no callers, so each total is only self time; use 'perf record -g'");
    }
    if (skipped_lines_ != 0) {
      recording.notes.push_back(
          fmt::format("{} of the lines held no sample and were skipped, the first at line {}",
                      skipped_lines_, first_skipped_line_));
    }
  }

  const ReadOptions& options_;
  Profile profile_;
  EventMeasures measures_;
  StackBuilder stacks_{profile_};
  SampleIndex rows_;
  std::map<std::tuple<int, int, std::string>, ThreadId> threads_;

  std::string unfinished_line_;
  bool follows_return_ = false;  // A piece can end in the middle of "\r\n".
  size_t line_number_ = 0;
  std::optional<OpenSample> open_;
  std::vector<NamedFrame> frames_;  // Of the open sample.

  uint64_t total_ = 0;  // Of all measures.
  std::optional<nanoseconds> origin_;
  nanoseconds last_time_{};
  nanoseconds previous_time_{};  // As perf printed it.
  size_t sample_count_ = 0;
  size_t backward_steps_ = 0;
  bool has_usable_times_ = true;
  bool has_frames_ = false;
  bool has_chains_ = false;
  size_t skipped_lines_ = 0;
  size_t first_skipped_line_ = 0;
};

// A line of folded text ends in its weight, and one of perf's rarely does.
bool can_only_be_perfs(std::string_view line) {
  const SampleLine sample = parse_sample_line(line);
  if (sample.time && !sample.event.empty()) return true;
  const std::string_view words = trimmed(line);
  const size_t last_word = words.find_last_of(" \t") + 1;
  if (words.find_first_not_of("0123456789.", last_word) == words.npos) return false;
  return sample.time || sample.frame || is_padded_chain_line(line);
}

}  // namespace
}  // namespace perf_script

bool is_perf_script(std::string_view text) {
  constexpr int kLinesTried = 50;  // Warnings and other records can come before the first sample.
  text = without_byte_order_mark(text);
  for (int tried = 0; tried < kLinesTried && !text.empty();) {
    const size_t length = perf_script::length_of_line(text);
    const std::string_view line = text.substr(0, std::min(length, perf_script::kMaxLineBytes));
    text.remove_prefix(std::min(length + 1, text.size()));
    if (line.starts_with(kPerfReportHeading)) return false;  // Its columns can pass for samples.
    if (line.empty() || perf_script::is_comment(line)) continue;
    if (perf_script::can_only_be_perfs(line)) return true;
    ++tried;
  }
  return false;
}

Profile read_perf_script(std::string_view text, const ReadOptions& options) {
  return read_perf_script([&] { return std::exchange(text, {}); }, options);
}

Profile read_perf_script(const std::function<std::string_view()>& next_piece,
                         const ReadOptions& options) {
  perf_script::ScriptReader reader(options);
  for (std::string_view piece; !(piece = next_piece()).empty();) reader.add_text(piece);
  return reader.take();
}

}  // namespace sprof
