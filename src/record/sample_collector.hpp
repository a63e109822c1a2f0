#pragma once

#include <unordered_map>

#include "record/cpu_ledger.hpp"
#include "record/instrument.hpp"
#include "record/lock_functions.hpp"
#include "record/process_code.hpp"
#include "record/python/python_stacks.hpp"
#include "record/record_options.hpp"
#include "record/sample_store.hpp"

namespace sprof {

// Follows the clocks' events, and turns each raw sample into a stack of module-relative frames.
class SampleCollector : public SampleSink {
 public:
  using Instruments = std::vector<std::unique_ptr<Instrument>>;

  SampleCollector(const RecordOptions& options, ModuleTable& modules, SampleStore& store,
                  CpuLedger& ledger, PythonStacks& python, const Instruments& instruments);

  // For wall time on a clock that traces nothing: tells `activity` of each thread.
  void report_threads_to(Activity* activity);
  bool records(pid_t pid) const { return processes_.contains(pid); }
  bool has_live_process() const;
  void clear();
  ThreadId thread_id(TaskId task);  // In the profile. The task may have ended.

  void add_event_measures(std::span<const EventRequest> events);
  void add_event_gaps(const EventGaps& gaps, Profile& profile) const;

  void on_task_start(TaskId task, pid_t parent_pid) override;
  void on_fork(pid_t child, pid_t parent, Instant time) override;
  void on_task_end(TaskId task) override;
  void on_exec(pid_t pid) override;
  void on_name(TaskId task, std::string name) override;
  void on_mapping(TaskId task, const Mapping& mapping) override;
  void on_events_missed() override;
  void on_samples_lost(uint64_t count, nanoseconds cpu) override { store_.add_lost(count, cpu); }
  void before_early_resume(const RawSample& sample) override { python_.copy_in_stop(sample); }
  SampleOutcome on_sample(RawSample& sample) override;
  SampleOutcome on_event(RawSample& sample, size_t event, uint64_t count) override;
  void on_own_work(TaskId task, TimeSpan span) override;
  void on_elapsed(TaskId task, nanoseconds elapsed, nanoseconds running) override;
  std::pair<WaitId, SampleOutcome> on_sleep(RawSample& sample, std::string_view call) override;
  WaitId on_hidden_sleep(TaskId task) override { return store_.add_hidden_sleep(id_of(task)); }
  void on_waited(WaitId wait, const WaitPart& part) override;
  void on_delay(TaskId task, Delay delay, std::optional<WaitId> place, TimeSpan span) override;
  void on_delay_in_run(TaskId task, Delay delay, TimeSpan span) override;
  void on_task_born(TaskId task, Instant time) override;
  void on_task_died(TaskId task, Instant time) override;
  void on_paused() override;

 private:
  struct KnownThread {
    std::string name;
    std::optional<ThreadId> id;  // Given at its first sample.
    uint64_t samples = 0;
    Instant name_read;
    Instant title_read;
    std::optional<Instant> elapsed_until;  // Its birth, plus the elapsed time counted since.
  };
  struct KnownProcess {
    std::string name;
    ProcessCode code;
    std::unordered_map<pid_t, KnownThread> threads;
    bool has_missed_events = false;
    std::optional<Labels> labels;  // Its MPI rank, if any; read once for each program.
  };

  KnownThread& thread_of(TaskId task);
  KnownThread* find_thread(TaskId task);
  void forget_thread(KnownProcess& process, pid_t tid);
  ThreadId id_of(TaskId task);
  void read_name(TaskId task);
  void describe_process(TaskId task, ThreadId thread);
  std::optional<Walk> walk(RawSample& sample);  // Nothing if it was taken in sprof's own work.
  std::optional<Walk> walk_running(RawSample& sample);  // The same, with the kernel's frames.
  Walk walk_once(const RawSample& sample, const CodeMap& code);

  ModuleTable& modules_;
  SampleStore& store_;
  CpuLedger& ledger_;
  PythonStacks& python_;
  const Instruments& instruments_;
  Activity* activity_ = nullptr;
  std::unique_ptr<Unwinder> unwinder_;
  std::unordered_map<pid_t, KnownProcess> processes_;
  LockFunctions lock_functions_{modules_};
  std::vector<MeasureId> event_measures_;
  std::vector<Frame> frames_;
};

}  // namespace sprof
