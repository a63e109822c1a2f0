#include "base/bytes.hpp"
#include "base/quantities.hpp"
#include "base/unicode.hpp"
#include "tests/unit/catch2.hpp"

namespace sprof {

TEST_CASE("bytes read back as they were written, and not beyond") {
  ByteWriter writer;
  writer.write(uint16_t{7});
  writer.write_word(0x1'0000'0002, 4);
  const std::string bytes = writer.take();

  ByteReader reader(bytes);
  CHECK(reader.read<uint16_t>() == 7);
  CHECK(reader.read_word(4) == 2);
  CHECK_THROWS_AS(reader.read<uint8_t>(), Error);
}

TEST_CASE("control characters never reach the terminal") {
  CHECK(displayable("a\x1b[2Jb\n") == "a\\x1b[2Jb\\x0a");
}

TEST_CASE("text is measured in terminal columns, whatever the locale") {
  CHECK(display_width("naïve") == 5);
  CHECK(display_width("e\u0301") == 1);
  CHECK(display_width("関数") == 4);
  CHECK(first_columns("関数", 3) == "関");
  CHECK(displayable("関数 \xe9 \xe2\x80") == "関数 \\xe9 \\xe2\\x80");
  CHECK(displayable("\xc2\x9b") == "\\xc2\\x9b");
}

TEST_CASE("text of mixed widths is measured and cut in terminal columns") {
  CHECK(displayable("a\xc2\x9b\xff関") == "a\\xc2\\x9b\\xff関");
  CHECK(display_width("a関é") == 4);
  CHECK(first_columns("a関b", 2) == "a");
  CHECK(last_columns("a関b", 3) == "関b");
}

TEST_CASE("durations and sizes take a unit") {
  CHECK(parse_duration("1.5")->count() == 1'500'000'000);
  CHECK(parse_duration("2s")->count() == 2'000'000'000);
  CHECK(parse_duration("0.3ms")->count() == 300'000);
  CHECK(parse_duration("7us")->count() == 7'000);
  CHECK(parse_duration("0ns")->count() == 0);
  for (const char* wrong : {"", "ms", "-1", "5m", "1,5", "5 ms", "nan", "inf", "1e30"}) {
    CHECK_FALSE(parse_duration(wrong));
  }
  CHECK(*parse_bytes("1") == 1);
  CHECK(*parse_bytes("512k") == 524'288);
  CHECK(*parse_bytes("1.5M") == 1'572'864);
  CHECK(*parse_bytes("8G") == uint64_t{8} << 30);
  CHECK_FALSE(parse_bytes("1m"));
}

}  // namespace sprof
