#include "heap/allocation_recorder.hpp"

#include "record/python/python_stacks.hpp"
#include "sampling/stop_sampler.hpp"

namespace sprof {

AllocationRecorder::AllocationRecorder(const InstrumentContext& context, UnwindMethod method,
                                       const AllocatorCatalog& allocators, bool is_exact)
    : context_(context),
      allocators_(allocators),
      is_exact_(is_exact),
      unwinder_(Unwinder::create(method)),
      allocated_bytes_(measure(context.builder, "alloc_space", "bytes", false)),
      allocated_blocks_(measure(context.builder, "alloc_objects", "count", false)),
      bytes_in_use_(measure(context.builder, "inuse_space", "bytes", true)),
      blocks_in_use_(measure(context.builder, "inuse_objects", "count", true)),
      bytes_at_peak_(measure(context.builder, "peak_space", "bytes", true)) {}

MeasureId AllocationRecorder::measure(ProfileBuilder& builder, const char* name, const char* unit,
                                      bool is_level) const {
  return builder.measure(
      {.name = name, .unit = unit, .is_estimate = !is_exact_, .is_level = is_level});
}

Walk AllocationRecorder::walk(Thread& thread, ProcessHeap& heap, const DwarfRegisters& caller) {
  RawSample sample{.task = {thread.process->pid, thread.tid},
                   .snapshot = {.registers = caller},
                   .is_live = true,
                   .memory = &thread.memory()};
  read_stack_on_demand(sample.snapshot, thread.memory(), stack_);
  const auto walk_once = [&] {
    return unwinder_->walk(sample.snapshot, heap.code().map_for(sample, context_.modules), frames_);
  };
  Walk result = walk_once();
  if (heap.code().refresh_if_stale(sample, result, frames_, context_.modules)) result = walk_once();
  frames_.front().follows_call = true;
  context_.python.add_to_allocation(sample, result, heap.code().map_for(sample, context_.modules),
                                    frames_);
  return result;
}

std::optional<AllocationSite> AllocationRecorder::record_allocation(Thread& thread,
                                                                    ProcessHeap& heap,
                                                                    const TrappedCall& call,
                                                                    SampleOdds odds) {
  const WalkEnd end = walk(thread, heap, call.caller).end;
  const bool is_mapping = call.concerns_mappings();
  if (call.kind == AllocatorCall::Mmap && allocators_.maps_for_itself(frames_)) return std::nullopt;
  const auto frames = std::span(frames_).subspan(allocators_.count_own_frames(frames_));
  const bool is_cut = end != WalkEnd::Complete && end != WalkEnd::NotAttempted;

  ProfileBuilder& builder = context_.builder;
  const ThreadId id = context_.thread_id({thread.process->pid, thread.tid});
  const StackId stack = builder.stack(frames, is_cut);
  const HeapEstimate estimate = HeapEstimate::of(call.size_granted(), odds.actual, odds.dither);
  const Instant time = now();
  if (is_mapping) {
    if (!mapped_bytes_) mapped_bytes_ = measure(builder, "mmap_space", "bytes", false);
    builder.add(id, stack, *mapped_bytes_, estimate.bytes, time);
  } else {
    builder.add(id, stack, allocated_bytes_, estimate.bytes, time);
    builder.add(id, stack, allocated_blocks_, estimate.blocks, time);
  }
  return AllocationSite{
      builder.profile().threads[id], {frames.begin(), frames.end()}, is_cut, is_mapping};
}

void AllocationRecorder::add_levels(const HeapLedger& ledger, ProfileBuilder& builder) const {
  const MeasureId mapped_in_use =
      mapped_bytes_ ? measure(builder, "mmap_inuse_space", "bytes", true) : bytes_in_use_;
  for (const HeapLedger::Row& row : ledger.rows()) {
    const ThreadId thread = builder.thread(row.site.thread);
    const StackId stack = builder.stack(row.site.frames, row.site.is_cut);
    const auto add = [&](MeasureId column, const Value& value) {
      if (value.samples != 0) builder.add(thread, stack, column, value);
    };
    add(row.site.is_mapping ? mapped_in_use : bytes_in_use_, row.in_use.bytes);
    if (!row.site.is_mapping) add(blocks_in_use_, row.in_use.blocks);
    add(bytes_at_peak_, row.at_peak);
  }
  Gauge& size = builder.profile().gauges.emplace_back(Gauge{.name = "heap", .unit = "bytes"});
  for (const auto& [time, bytes] : ledger.history().points()) {
    size.points.push_back({std::max(builder.since_start(time), nanoseconds(0)), bytes});
  }
}

}  // namespace sprof
