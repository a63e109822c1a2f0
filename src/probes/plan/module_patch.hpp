#pragma once

#include <map>
#include <string>
#include <vector>

#include "arch/x86/allocator_call.hpp"
#include "arch/x86/stub_code.hpp"
#include "base/byte_patch.hpp"
#include "base/result.hpp"
#include "probes/plan/move_plan.hpp"
#include "probes/plan/points.hpp"

namespace sprof {

enum class ProbeStyle { Auto, Jump, Breakpoint };

// Functions of the run-time libraries that the engine itself must hear of.
enum class Hook : uint8_t {
  Loader,
  Sigaction,
  Catch,
  LongJump,
  Fork,
  Prctl,
  SetIdentity,
  LockMemory,
  Madvise,
  Exit
};

struct FunctionProbe {
  ElfAddress entry;
  ProbeId id = 0;
  bool is_timed = false;
};

// Ids from here on stand for indirect calls, whose targets share the arc table with calls.
constexpr ProbeId kFirstCallSiteId = ProbeId{1} << 30;

struct PatchRequest {
  ProbeStyle style = ProbeStyle::Auto;
  std::vector<FunctionProbe> functions;
  std::map<ElfAddress, Hook> hooks;
  PointRequest points;
  std::map<ElfAddress, AllocatorCall> allocator_calls;
  bool counts_blocks = false;
  ProbeId first_call_site = kFirstCallSiteId;
};

struct MovedInstruction {
  ElfAddress address;
  uint32_t before = 0;  // Offsets in the stubs: of its probes, and of its copy.
  uint32_t probed = 0;
  uint8_t length = 0;
  uint8_t first_byte = 0;
  bool is_patch_site : 1 = false;
  bool logs_at_once : 1 = false;    // It has a timing probe.
  bool owns_next_byte : 1 = false;  // A thread is one byte past it only after its int3.
  bool is_safe_to_step : 1 = false;
  bool may_repeat : 1 = false;  // A string instruction, of which a step does only one turn.
};

// Everything that is installed in one module, whatever the process.
struct ModulePatch {
  static constexpr uint32_t kNone = UINT32_MAX;

  struct FunctionOutcome {
    FunctionProbe probe;
    Result<> result;
    bool has_breakpoint = false;
    std::vector<ElfRange> parts;
  };

  // Where a point's result comes from: a counter, a one-shot breakpoint, or neither.
  struct Point {
    uint32_t counter = kNone;
    uint32_t one_shot = kNone;
  };

  struct Branch {
    ElfAddress address;
    uint32_t taken_counter;  // The next one counts the other way.
  };

  struct Block {
    ElfRange range;
    uint32_t counter = kNone;
    uint32_t not_taken_counter = kNone;  // If it ends in a conditional branch.
  };

  // Bytes that a patch site's jump has taken, in which nothing can resume.
  struct Overwrite {
    ElfRange range;
    uint32_t site;
  };

  static ModulePatch build(Binary& binary, const PatchRequest& request);

  bool is_empty() const { return moved.empty() && one_shots->empty(); }
  const MovedInstruction* moved_at(ElfAddress address) const;
  const Overwrite* overwrite_at(ElfAddress address) const;
  const BytePatch* one_shot_at(ElfAddress address) const;

  // The patch sites, and an int3 at the start of every other moved instruction. `stubs` is where
  // the stubs would be if the module were at its link-time address.
  std::vector<BytePatch> bytes_to_install(const Binary& binary, ElfAddress stubs) const;

  // Turns a patch site into a breakpoint, which uncovers the instructions behind it.
  std::vector<BytePatch> bytes_as_breakpoint(const Binary& binary, uint32_t site) const;

  StubCode stubs;
  std::vector<MovedInstruction> moved;  // These four are sorted.
  std::vector<PatchSite> patch_sites;
  std::vector<Overwrite> overwrites;
  BytePatches one_shots;
  uint32_t counter_count = 0;
  bool has_point_counts = false;

  std::vector<FunctionOutcome> functions;
  std::vector<Point> instruction_points;  // Parallel to the request.
  std::vector<Point> entry_points;
  std::vector<Branch> branches;
  std::vector<RefusedPoint> refused_points;

  std::vector<Block> blocks;
  std::vector<ElfAddress> call_sites;  // By id, less the request's first.
  std::map<std::string, std::vector<ElfAddress>> uncounted_functions;  // By reason.
};

}  // namespace sprof
