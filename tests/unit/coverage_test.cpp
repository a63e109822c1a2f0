#include <random>

#include "formats/gcov/gcov_files.hpp"
#include "tests/unit/catch2.hpp"

namespace sprof {
namespace {

SourceCoverage random_source_coverage(std::mt19937_64& random) {
  SourceCoverage source{.runs = 3, .stamp = 77};
  uint32_t number = 0;
  for (int function = 0; function < 6; ++function) {
    const uint32_t start = number += 1 + static_cast<uint32_t>(random() % 4);
    for (uint64_t lines = 1 + random() % 5; lines > 0; --lines) {
      LineCoverage& line = source.lines[number++] = {random() % 3 == 0 ? 0 : random() >> 20};
      line.branches.resize(random() % 3 * 2);
      for (uint64_t& count : line.branches) count = random() % 100;
    }
    source.functions[{start, std::string(1 + random() % 9, 'f')}] = {number - 1, random() >> 20, 0,
                                                                     5};
    if (function == 2) source.functions[{start, "twin"}] = {number - 1, random() >> 20, 0, 5};
  }
  return source;
}

TEST_CASE("coverage survives every gcov layout") {
  const GcovVersion version = *GcovVersion::parse(GENERATE("402*", "408*", "8.3", "B11*", "12.2"));
  std::mt19937_64 random(1);
  for (int round = 0; round < 20; ++round) {
    const SourceCoverage source = random_source_coverage(random);
    const GcovPair pair = to_gcov_pair("/src/a.c", source, version);
    const GcovPair read{read_gcno(write_gcno(pair.notes)),
                        read_gcda(write_gcda(pair.data, GcdaAudience::Tools))};
    REQUIRE(from_gcov_pair(read) == Coverage{{"/src/a.c", source}});
    REQUIRE_FALSE(is_from_compiler(read.notes));
  }
}

TEST_CASE("a gcda file that is cut anywhere before its end mark is refused") {
  std::mt19937_64 random(2);
  const std::string whole =
      write_gcda(to_gcov_pair("a.c", random_source_coverage(random), {}).data, GcdaAudience::Tools);
  for (size_t size = 0; size < whole.size(); ++size) {
    REQUIRE_THROWS_AS(read_gcda(whole.substr(0, size)), Error);
  }
}

TEST_CASE("a line counts its entries and the turns of its own loops") {
  const SourcePosition outer{0, 1};
  const SourcePosition loops{0, 2};
  // Entered twice; an outer loop turns 6 times and an inner one 30, all on one line.
  const FlowGraph graph{{{2, {outer}, {{1, 2}}},
                         {8, {loops}, {{2, 6}, {4, 2}}},
                         {36, {loops}, {{3, 30}, {1, 6}}},
                         {30, {loops}, {{2, 30}}},
                         {2, {}, {}}}};
  const std::map<SourcePosition, uint64_t> expected = {{outer, 2}, {loops, 38}};
  CHECK(count_lines(graph, BlockOwner::HighestLine) == expected);
}

TEST_CASE("the lines after a lambda belong to the function around it") {
  SourceCoverage source{{{{10, "outer"}, {20}}, {{12, "lambda"}, {13}}}};
  for (const uint32_t number : {10U, 12U, 13U, 15U}) source.lines[number];
  const std::map<uint32_t, std::vector<uint32_t>> expected = {{10, {10, 15}}, {12, {12, 13}}};
  CHECK(source.lines_by_function() == expected);
}

TEST_CASE("GCOV_PREFIX and GCOV_PREFIX_STRIP move a path as the runtimes do") {
  CHECK(GcovPrefix(nullptr, nullptr).apply("/a/b/c.gcda") == "/a/b/c.gcda");
  CHECK(GcovPrefix("/p", nullptr).apply("/a/b/c.gcda") == "/p/a/b/c.gcda");
  CHECK(GcovPrefix("/p", "1").apply("/a/b/c.gcda") == "/p/b/c.gcda");
  CHECK(GcovPrefix("/p", "9").apply("/a/b/c.gcda") == "/p/c.gcda");
  CHECK(GcovPrefix(nullptr, "1").apply("/a/b/c.gcda") == "./b/c.gcda");
}

}  // namespace
}  // namespace sprof
