#include "cmd/recording_flags.hpp"

#include <map>

#include "base/error.hpp"

namespace sprof {
namespace {

constexpr long kHighestFrequency = 50'000;

std::optional<nanoseconds> time_option(const char* name, std::optional<double> seconds,
                                       double least) {
  constexpr double kMost = 1e9;
  if (!seconds) return std::nullopt;
  if (*seconds >= least && *seconds <= kMost) {
    return std::chrono::duration_cast<nanoseconds>(std::chrono::duration<double>(*seconds));
  }
  throw UsageError("{} {} makes no sense; give a number of seconds, at least {}", name, *seconds,
                   least);
}

}  // namespace

void RecordingFlags::declare_sampling(CLI::App& parser, const std::string& frequency_help) {
  add_number(parser, "-F,--frequency", frequency_, frequency_help)->type_name("HZ");
  add_choice(parser, "--clock", clock_, {"auto", "perf", "ptrace", "itimer"},
             "What takes the samples; auto is perf if allowed, else ptrace");
  parser.add_flag("--wall", wall_, "Measure elapsed time, of sleeping threads too");
  parser.add_flag("--no-python", no_python_, "Record only the native frames of Python programs");
}

void RecordingFlags::declare(CLI::App& parser) {
  begin_group(parser, "Output");
  parser
      .add_option("-o,--output", output_,
                  "Profile to write (gmon.out); %p pid, %h host, %n dump number")
      ->type_name("FILE");
  add_number(parser, "--every", every_, "Write a numbered profile of each such interval")
      ->type_name("SECONDS");
  add_repeatable(parser, "--label", labels_, "Tag the profile; repeatable")->type_name("KEY=VALUE");
  parser.add_flag("--debuginfod", debuginfod_, "Fetch missing debug data from $DEBUGINFOD_URLS");
  parser.add_flag("-q,--quiet", quiet_, "Print no summary");

  begin_group(parser, "When and whom to record");
  add_number(parser, "-d,--duration", duration_, "Stop recording after this long")
      ->type_name("SECONDS");
  add_number(parser, "--delay", delay_, "Start recording after this long")->type_name("SECONDS");
  parser.add_flag("--paused", paused_, "Start recording at 'sprof ctl PID resume'");
  parser.add_flag("--no-follow", no_follow_, "Leave child processes alone");
  parser.add_flag("--wait-children", wait_children_, "Record until the last descendant ends");

  begin_group(parser, "Sampling");
  declare_sampling(parser, "Samples per second of CPU time (997, or fewer under load); 0 for none");
  add_repeatable(parser, "-e,--event", events_,
                 "Also sample a perf event, such as page-faults; repeatable")
      ->type_name("NAME[:PERIOD]");
  add_choice(parser, "--unwind", unwind_, {"cfi", "fp", "libunwind", "none"},
             "How stacks are found (cfi, which needs no frame pointers)");
  add_repeatable(parser, "--region", regions_,
                 "Histogram region at link-time addresses; repeatable")
      ->type_name("START-END[:SCALE][@MODULE]");
  add_choice(parser, "--counter-bits", counter_bits_, {"16", "32"},
             "Size of a histogram counter (32)");
  probes_.declare(parser);
}

Plan RecordingFlags::plan() const {
  const std::map<std::string, ClockKind> clocks{{"auto", ClockKind::Auto},
                                                {"perf", ClockKind::Perf},
                                                {"ptrace", ClockKind::Ptrace},
                                                {"itimer", ClockKind::Itimer}};
  const std::map<std::string, UnwindMethod> methods{{"cfi", UnwindMethod::Cfi},
                                                    {"fp", UnwindMethod::FramePointer},
                                                    {"libunwind", UnwindMethod::Libunwind},
                                                    {"none", UnwindMethod::None}};
  const long frequency = frequency_.value_or(RecordOptions().frequency);
  if (frequency < 0 || frequency > kHighestFrequency) {
    throw UsageError("a frequency of {} Hz makes no sense; give -F 1 to {}, or 0 for no sampling",
                     frequency, kHighestFrequency);
  }
  if (wall_ && frequency == 0) throw UsageError("--wall needs samples; leave out -F 0");
  if (!events_.empty() && (clock_ == "ptrace" || clock_ == "itimer")) {
    throw UsageError("-e samples beside the perf clock; leave out --clock {}", clock_);
  }
  if (paused_ && delay_) throw UsageError("--paused and --delay both say when to start; give one");
  if (wait_children_ && no_follow_) {
    throw UsageError(
        "--wait-children records the children that --no-follow leaves alone; give one");
  }
  if (output_.empty()) throw UsageError("the output has no name; give -o FILE");

  Plan plan{.output = output_,
            .delay = time_option("--delay", delay_, 0),
            .duration = time_option("--duration", duration_, 0.001),
            .every = time_option("--every", every_, 0.01),
            .quiet = quiet_};
  RecordOptions& record = plan.record;
  record.clock = clocks.at(clock_);
  record.frequency = static_cast<unsigned>(frequency);
  record.has_fixed_frequency = frequency_.has_value();
  record.wall_time = wall_;
  record.times_calls = probes_.times_calls();
  record.events = parse_events(events_);
  record.python_frames = !no_python_;
  record.follow_children = !no_follow_;
  record.waits_for_children = wait_children_;
  record.starts_paused = paused_ || delay_.value_or(0) > 0;
  record.use_debuginfod = debuginfod_;
  record.unwind = methods.at(unwind_);
  record.counter_bits = static_cast<unsigned>(std::stoi(counter_bits_));
  probes_.add_to(plan);
  for (const std::string& region : regions_) {
    record.regions.push_back(parse_region(region, record.counter_bits));
  }
  for (const std::string& label : labels_) {
    const size_t equals = label.find('=');
    if (equals == 0 || equals == std::string::npos) {
      throw UsageError("--label '{}' is not KEY=VALUE", label);
    }
    record.labels[label.substr(0, equals)] = label.substr(equals + 1);
  }
  return plan;
}

}  // namespace sprof
