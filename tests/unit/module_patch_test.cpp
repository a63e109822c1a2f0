#include "probes/plan/module_patch.hpp"

#include <fcntl.h>

#include "probes/runtime/installed_patch.hpp"
#include "probes/runtime/target_mapper.hpp"
#include "tests/unit/catch2.hpp"

namespace sprof {
namespace {

// A real program, with thousands of functions of every shape.
std::shared_ptr<Binary> open_bash() {
  return Binary::open(FileDescriptor::open("/bin/bash", O_RDONLY), "/bin/bash");
}

TEST_CASE("a point in the middle of an instruction is refused and listed") {
  const auto binary = open_bash();
  ElfAddress start = binary->find_symbol("main").value();
  while (decode_instruction(Abi::X86_64, start, binary->bytes_at(start))->length == 1) {
    start = start + 1;
  }
  const bool with_counts = GENERATE(false, true);
  const auto patch = ModulePatch::build(*binary, {.points = {with_counts, {start, start + 1}}});
  REQUIRE(patch.refused_points.size() == 1);
  CHECK(patch.refused_points[0].address == start + 1);
  CHECK(patch.refused_points[0].reason == "it is in the middle of an instruction");
  CHECK((with_counts ? patch.moved_at(start) != nullptr : patch.one_shot_at(start) != nullptr));
}

TEST_CASE("no jump lies over another, or over a place that a call returns to") {
  const auto binary = open_bash();
  PatchRequest request;
  for (const FunctionSymbol& function : binary->functions()) {
    if (function.is_unnamed || function.is_plt_stub || request.functions.size() == 400) continue;
    request.functions.push_back(
        {function.range.start, ProbeId(request.functions.size() + 1), true});
  }
  const auto patch = ModulePatch::build(*binary, request);
  REQUIRE(patch.overwrites.size() >= 400);
  const auto overlap = [](const auto& a, const auto& b) { return a.range.overlaps(b.range); };
  CHECK(std::adjacent_find(patch.overwrites.begin(), patch.overwrites.end(), overlap) ==
        patch.overwrites.end());

  size_t calls = 0;
  size_t covered = 0;
  for (const FunctionProbe& function : request.functions) {
    const ElfRange range = binary->function_at(function.entry)->range;
    for (ElfAddress at = range.start; at < range.end;) {
      const auto instruction = decode_instruction(Abi::X86_64, at, binary->bytes_at(at)).value();
      at = instruction.end();
      const ModulePatch::Overwrite* overwrite = patch.overwrite_at(at);
      calls += instruction.is_call();
      covered += instruction.is_call() && overwrite != nullptr &&
                 patch.patch_sites[overwrite->site].address != at;
    }
  }
  CHECK(calls > 1000);
  CHECK(covered == 0);
}

TEST_CASE("a trap on the last byte of the stubs is ours") {
  const auto binary = open_bash();
  const PatchRequest request{.functions = {{binary->find_symbol("main").value(), 1, true}}};
  InstalledPatch installed{
      std::make_shared<ProbedModule>(ProbedModule{.patch = ModulePatch::build(*binary, request)})};
  const RuntimeAddress start(0x10000);
  const RuntimeAddress end = start + installed.module->patch.stubs.size();
  installed.stubs = {start, end};
  REQUIRE(end > start);
  CHECK_FALSE(installed.owns_stub_trap(end));

  installed.temporary_breakpoints[end - 1] = 0xc3;
  CHECK(installed.owns_stub_trap(end));  // The trap leaves the thread just outside the stubs.
  CHECK_FALSE(installed.owns_stub_trap(end + 1));
  CHECK_FALSE(installed.owns_stub_trap(start));
}

TEST_CASE("stubs go below a module if there is room, and else far above its heap") {
  const auto range = [](uint64_t start, uint64_t end) {
    return RuntimeRange{RuntimeAddress(start), RuntimeAddress(end)};
  };
  const RuntimeRange program = range(0x400000, 0x500000);
  const std::vector<Mapping> mappings{
      {program}, {range(0x900000, 0xa00000)}, {range(0x7f0000000000, 0x7f0000001000)}};
  CHECK(find_gap(mappings, program, 0x10000)->value == 0x3f0000);
  CHECK(find_gap(mappings, program, 0x800000)->value > 0x70000000);
  CHECK(find_gap(mappings, program, 0x800000)->value + 0x800000 < 0x80400000);
  CHECK_FALSE(find_gap(mappings, program, 0x80000000));
}

}  // namespace
}  // namespace sprof
