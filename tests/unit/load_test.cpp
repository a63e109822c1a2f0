#include "formats/pprof/pprof.hpp"
#include "formats/profile_files.hpp"
#include "load/profile_loader.hpp"
#include "profile/call_graph.hpp"
#include "profile/kernel_frames.hpp"
#include "record/names/kernel_names.hpp"
#include "record/naming.hpp"
#include "record/sample_store.hpp"
#include "tests/unit/catch2.hpp"
#include "tests/unit/scratch_folder.hpp"

namespace sprof {
namespace {

// One function with this much of each measure.
Profile profile_of(int64_t cpu, const std::map<std::string, int64_t>& bytes = {}) {
  Profile profile;
  profile.threads.emplace_back();
  profile.samples = {{0, profile.stacks.push(kEmptyStack, profile.add_marker("work"))}};
  profile.samples[0].values.add(kCpuTime, {cpu, 1});
  for (const auto& [name, amount] : bytes) {
    profile.samples[0].values.add(profile.recording.add_measure({name, "bytes", true}),
                                  {amount, 1, 9});
  }
  return profile;
}

Profile loaded(const std::vector<std::string>& paths, const std::string& sample_type = "") {
  return ProfileLoader({.sample_type = sample_type}, false).load_sum(paths);
}

std::string error_of_loading(const std::vector<std::string>& paths, const char* type = "") try {
  loaded(paths, type);
  return "";
} catch (const Error& error) {
  return error.what();
}

}  // namespace

TEST_CASE("the two files of a recording count once, and a newer checkpoint wins") {
  const ScratchFolder folder;
  save_profile(profile_of(5), folder / "a.out", {});
  save_profile(profile_of(7), folder / "b.out", {});
  CHECK(totals_of(loaded({folder / "a.out", folder / "a.out.pb.gz", folder / "b.out"})).weight() ==
        12);

  Profile unfinished = profile_of(3);
  save_checkpoint(unfinished, folder / "a.out");
  const Profile latest = loaded({folder / "a.out"});
  CHECK(latest.recording.is_checkpoint);
  CHECK(totals_of(latest).weight() == 3);
}

TEST_CASE("a gmon file is not paired with another recording's stacks") {
  const ScratchFolder folder;
  save_profile(profile_of(5), folder / "a.out", {});
  write_output(folder / "a.out.pb.gz", write_pprof(profile_of(7), "sprfabcdefgh"));
  CHECK(error_of_loading({folder / "a.out"}).find("is from another recording") !=
        std::string::npos);
}

TEST_CASE("measures add up by name, with their errors") {
  const ScratchFolder folder;
  const std::vector<std::string> paths = {folder / "a.pb.gz", folder / "b.pb.gz"};
  write_output(paths[0], write_pprof(profile_of(5, {{"mmap_space", 100}})));
  write_output(paths[1], write_pprof(profile_of(7, {{"alloc_space", 1}, {"mmap_space", 20}})));
  CHECK(totals_of(loaded(paths)).weight() == 12);
  const Profile sum = loaded(paths, "mmap_space");
  CHECK(totals_of(sum).weight() == 120);
  CHECK(totals_of(sum).sampled.variance == 18);
  CHECK(sum.recording.notes.back() == "only 1 of them have alloc_space");
  CHECK(error_of_loading(paths, "alloc_space").ends_with("cpu mmap_space; record with --heap"));
}

TEST_CASE("kernel addresses are named by the symbol before them") {
  const std::string_view symbols =
      "ffffffffc0001000 t ext4_write\t[ext4]\n"
      "ffffffff81000000 T _text\n"
      "ffffffff81000100 T do_syscall_64\n"
      "ffffffff81000200 D some_table\n";
  Addresses wanted;
  for (const uint64_t address : {0xffffffff80000000, 0xffffffff81000150, 0xffffffff81000210,
                                 0xffffffffc0001008, 0xffffffffd0000000}) {
    wanted.emplace(address, 0);
  }
  std::vector<std::string> names;
  for (const auto& [address, frames] : name_kernel_code(symbols, wanted)) {
    names.push_back(frames.at(0).name);
  }
  CHECK(names == std::vector<std::string>{"do_syscall_64", "ext4_write"});
  CHECK(name_kernel_code("0000000000000000 T do_syscall_64\n", wanted).empty());
}

TEST_CASE("kernel frames without names are one frame, and fold into their caller") {
  ModuleTable modules(false);
  const RecordOptions options;
  SampleStore store(options, modules);
  const ModuleId kernel = modules.kernel_module();
  const std::vector<Frame> frames = {
      {kernel, ElfAddress(0x10)}, {kernel, ElfAddress(0x20), true}, {kNoModule, ElfAddress(1)}};
  store.add_running(store.add_thread({1, 1}), frames, WalkEnd::Complete, ThreadState::InKernel,
                    nanoseconds(5));
  Profile recorded = store.reconciled({}, true).profile();
  name_profile(recorded, modules, NameDetail::LinesAndInlines);
  const ScratchFolder folder;
  write_output(folder / "a.pb.gz", write_pprof(recorded));

  Profile profile = loaded({folder / "a.pb.gz"});
  const StackId stack = profile.samples.at(0).stack;
  const Function& leaf = profile.function_at(profile.stacks.leaf(stack));
  CHECK(leaf.name == "[kernel]");
  CHECK(leaf.kind == FrameKind::Kernel);
  for (const Location& location : profile.locations) CHECK(location.address == ElfAddress());
  fold_kernel_frames(profile);
  CHECK(profile.samples[0].stack == profile.stacks.caller(stack));
  const CallGraph graph(profile);
  const CallGraph::Node& caller = graph.nodes()[graph.leaf_of(profile.samples[0].stack)];
  CHECK(caller.kind == FrameKind::Marker);
  CHECK(caller.self.kernel == 5);
}

}  // namespace sprof
