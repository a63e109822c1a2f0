#include <fmt/core.h>

#include <set>
#include <unordered_map>

#include "tests/unit/catch2.hpp"
#include "tests/unit/stepped_program.hpp"
#include "unwind/unwinder.hpp"

namespace sprof {
namespace {

// A program of tests/programs/unwinding, which lasts as long as this object.
class UnwindingSubject {
 public:
  UnwindingSubject(const std::string& name, const std::string& flags) {
    const FileDescriptor reserved(mkstemp(path_.data()));
    REQUIRE(reserved);
    command_ = fmt::format("gcc -O2 -D_GNU_SOURCE -I'{0}' '{0}/unwinding/{1}.c' {2} -o {3}",
                           SPROF_TEST_PROGRAMS, name, flags, path_);
  }
  UnwindingSubject(const UnwindingSubject&) = delete;
  UnwindingSubject& operator=(const UnwindingSubject&) = delete;
  ~UnwindingSubject() { unlink(path_.c_str()); }

  const std::string& build() {
    REQUIRE(std::system(command_.c_str()) == 0);
    return path_;
  }

 private:
  std::string path_ = "/tmp/sprof-unwind-XXXXXX";
  std::string command_;
};

std::string name_of_frame(SteppedProgram& program, const Frame& frame) {
  return program.binary(frame.module)
      .describe(frame.lookup_address(), NameDetail::SymbolsOnly)[0]
      .name;
}

std::string stack_text(SteppedProgram& program, const std::vector<Frame>& frames) {
  std::string text;
  for (const Frame& frame : frames) {
    text += fmt::format("{}({:#x}) ", name_of_frame(program, frame), frame.address.value);
  }
  return text;
}

TEST_CASE("the stack is whole at every instruction of a program") {
  const std::string bits = GENERATE("-m64", "-m32");
  const std::string flags =
      GENERATE("", "-static", "-DSKIP_START_UP -fuse-ld=lld", "-DSKIP_START_UP -fuse-ld=mold",
               "-DSKIP_START_UP -fcf-protection -Wl,-z,now,-z,ibtplt",
               "-DSKIP_START_UP -fuse-ld=gold -no-pie",
               "-DSKIP_START_UP -fno-asynchronous-unwind-tables -g -gz",
               "-DSKIP_START_UP -fno-asynchronous-unwind-tables -O0");
  CAPTURE(bits, flags);
  UnwindingSubject subject("tour", bits + " " + flags);
  SteppedProgram program(subject.build());
  if (flags.starts_with("-DSKIP")) REQUIRE(program.run_to_next_signal());
  const auto unwinder = Unwinder::create(UnwindMethod::Cfi);
  std::vector<Frame> frames;
  std::map<std::string, std::string> cut;  // One example for each leaf.
  std::set<std::string> under_main;
  std::unordered_map<long, int> visits;
  do {
    if (++visits[program.pc()] > 4) continue;
    const Snapshot snapshot = program.snapshot(2048);
    const Walk walk = unwinder->walk(snapshot, program.code(), frames);
    if (walk.end != WalkEnd::Complete) {
      cut[name_of_frame(program, frames[0])] = stack_text(program, frames);
    }
    if (frames.size() > 4 && frames[0].module == frames.back().module &&
        name_of_frame(program, frames[frames.size() - 4]) == "main") {
      under_main.insert(name_of_frame(program, frames[0]));
    }
  } while (program.step());
  CHECK(program.exit_status() == 0);
  CHECK(under_main.contains(flags == "-static" ? "raise" : "raise@plt"));
  // Without unwind data, one instruction of a prologue that realigns the stack stays a riddle.
  if (flags.ends_with("-O0")) cut.erase("realigned");
  for (const auto& example : cut) FAIL_CHECK("cut short: " << example.second);
  for (const char* name :
       {"use", "realigned", "compare", "on_signal", "on_signal_with_info", "signals"}) {
    CHECK(under_main.contains(name));
  }
}

TEST_CASE("cfi and libunwind find the same frames in the same snapshots") {
  UnwindingSubject subject("tour", "-DSKIP_START_UP");
  SteppedProgram program(subject.build());
  REQUIRE(program.run_to_next_signal());
  const auto cfi = Unwinder::create(UnwindMethod::Cfi);
  const auto libunwind = Unwinder::create(UnwindMethod::Libunwind);
  std::vector<Frame> ours;
  std::vector<Frame> theirs;
  size_t snapshots = 0;
  size_t compared = 0;
  do {
    const Snapshot snapshot = program.snapshot(8192);
    ++snapshots;
    cfi->walk(snapshot, program.code(), ours);
    // Without unwind data, libunwind trusts the frame pointer and skips callers.
    const auto has_cfi = [&](const Frame& frame) {
      return program.binary(frame.module).cfi_row_at(frame.lookup_address()).has_value();
    };
    if (!std::all_of(ours.begin(), ours.end(), has_cfi)) continue;
    if (libunwind->walk(snapshot, program.code(), theirs).end != WalkEnd::Complete) continue;
    ++compared;
    if (ours != theirs) REQUIRE(stack_text(program, ours) == stack_text(program, theirs));
  } while (program.step());
  CHECK(snapshots > 2000);
  CHECK(compared > snapshots * 9 / 10);
}

TEST_CASE("a walk says why it ended") {
  const std::string bits = GENERATE("-m64", "-m32");
  UnwindingSubject subject("nested", bits + " -DDEPTH=6000");
  SteppedProgram program(subject.build());
  REQUIRE(program.run_to_next_signal());
  Snapshot snapshot = program.snapshot(1024);
  std::vector<Frame> frames;
  const auto walk = [&](UnwindMethod method, const CodeMap& code) {
    return Unwinder::create(method)->walk(snapshot, code, frames).end;
  };

  CHECK(walk(UnwindMethod::Cfi, program.code()) == WalkEnd::Complete);
  CHECK(frames.size() == 6005);
  CHECK(walk(UnwindMethod::None, program.code()) == WalkEnd::NotAttempted);
  CHECK(frames.size() == 1);
  CHECK(walk(UnwindMethod::Cfi, CodeMap()) == WalkEnd::UnknownCode);
  CHECK(frames == std::vector<Frame>{{kNoModule, ElfAddress(snapshot.registers.pc().value)}});

  snapshot.read_more = nullptr;
  CHECK(walk(UnwindMethod::Cfi, program.code()) == WalkEnd::StackMissing);
  CHECK(frames.size() > 10);

  // As for a sleeping thread. The leaf needs no frame pointer; its caller, which uses alloca, does.
  const Abi abi = snapshot.registers.abi;
  snapshot.registers.known =
      1U << DwarfRegisters::pc_number(abi) | 1U << DwarfRegisters::sp_number(abi);
  CHECK(walk(UnwindMethod::Cfi, program.code()) == WalkEnd::RegisterMissing);
  CHECK(name_of_frame(program, frames.back()) == "dynamic");
}

TEST_CASE("a new mapping replaces what it overlaps") {
  const auto range = [](uint64_t start, uint64_t end) {
    return RuntimeRange{RuntimeAddress(start), RuntimeAddress(end)};
  };
  CodeMap code;
  code.add({range(10, 40), 1});
  code.add({range(50, 60), 2});
  code.add({range(20, 30), 3});
  code.add({range(35, 55), 4});
  std::string modules;
  for (uint64_t address = 5; address < 65; address += 5) {
    const CodeMapping* mapping = code.find(RuntimeAddress(address));
    modules += mapping != nullptr ? std::to_string(mapping->module) : "-";
  }
  CHECK(modules == "-1133144442-");
}

}  // namespace
}  // namespace sprof
