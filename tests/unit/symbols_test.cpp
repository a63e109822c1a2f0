#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <random>

#include "symbols/binary.hpp"
#include "symbols/names.hpp"
#include "tests/unit/catch2.hpp"

namespace sprof {
namespace {

TEST_CASE("names are readable, and clones have their original's") {
  CHECK(readable_name("_ZN2ns4drawIiEEvT_.isra.0.cold") == "ns::draw<int>(int)");
  CHECK(readable_name("_ZN4core3fmt5write17h0123456789abcdefE") == "core::fmt::write");
  CHECK(readable_name("_RNvCs1234_7mycrate3run.llvm.123") == "mycrate::run");
  CHECK(readable_name("_Znwm@plt") == "operator new(unsigned long)@plt");
  CHECK(readable_name("parse.constprop.0.part.12") == "parse");
  for (const char* plain : {"main.func1.2", "__x86.get_pc_thunk.bx", ".plt", "f", "_Z", "_Rb"}) {
    CHECK(readable_name(plain) == plain);
  }
}

// A copy of a small program, in a file that has no name.
FileDescriptor compile_into_memory(const std::string& flags) {
  FileDescriptor file(memfd_create("subject", 0));
  const std::string command = "gcc -O2 -g -I'" SPROF_TEST_PROGRAMS "' '" SPROF_TEST_PROGRAMS
                              "/names/clones.c' " +
                              flags + " -o /proc/self/fd/" + std::to_string(file.get());
  REQUIRE(std::system(command.c_str()) == 0);
  return file;
}

TEST_CASE("a file that is truncated under us gives its preserved names, or none") {
  const FileDescriptor file = compile_into_memory("-static");
  const auto preserved = Binary::open(FileDescriptor(dup(file.get())), "app");
  const auto unprepared = Binary::open(FileDescriptor(dup(file.get())), "app");
  const ElfAddress main = preserved->find_symbol("main").value();
  preserved->preserve_names();
  REQUIRE(ftruncate(file.get(), 0) == 0);

  CHECK(preserved->was_overwritten());
  CHECK(preserved->describe(main, NameDetail::LinesAndInlines).back().name == "main");
  CHECK(preserved->cfi_row_at(main));
  CHECK(unprepared->describe(main, NameDetail::LinesAndInlines).back().name.starts_with("app+0x"));
  CHECK(unprepared->bytes_at(main)[0] == 0);
}

TEST_CASE("damaged files are named as well as they can be, without a crash") {
  const FileDescriptor file = compile_into_memory(GENERATE("-m64", "-m32 -gdwarf-4", "-gz"));
  const std::string whole = read_all(file.get()).value();
  std::mt19937 random(3);
  size_t named = 0;
  for (int round = 0; round < 300; ++round) {
    std::string image = whole;
    for (int flips = 0; flips < 20; ++flips) {
      image[random() % image.size()] = static_cast<char>(random());
    }
    const auto binary = Binary::from_image(image, "damaged");
    if (!binary) continue;
    for (const FunctionSymbol& function : binary->functions()) {
      binary->cfi_row_at(function.range.start + 1);
      binary->landing_pads(function.range);
      named +=
          binary->describe(function.range.start, NameDetail::LinesAndInlines).back().name == "main";
    }
    binary->line_table([](const std::string&) { return true; });
  }
  CHECK(named > 150);
}

}  // namespace
}  // namespace sprof
