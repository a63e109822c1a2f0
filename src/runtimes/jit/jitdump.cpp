#include "runtimes/jit/jitdump.hpp"

#include <algorithm>

namespace sprof {
namespace {

struct JitdumpHeader {
  uint32_t magic, version, size, machine, padding, pid;
  uint64_t timestamp, flags;
};

enum class JitdumpRecord : uint32_t { Load, Move, LineTable };

struct JitdumpPrefix {
  JitdumpRecord kind;
  uint32_t size;  // With this prefix.
  int64_t timestamp;
};

struct JitdumpLoad {
  uint32_t pid, tid;
  uint64_t mapped_at, address, size, index;
};

struct JitdumpMove {
  uint32_t pid, tid;
  uint64_t mapped_at, old_address, new_address, size, index;
};

struct JitdumpLine {
  uint64_t address;
  uint32_t number, discriminator;
};

// V8 adds the size of the ELF header that `perf inject` will put before the code.
constexpr uint64_t kV8LineBias = 64;

bool is_script_path(std::string_view name) {
  return (name.starts_with('/') || name.starts_with("node:") || name.starts_with("file:/")) &&
         std::ranges::none_of(name, [](unsigned char byte) { return byte < ' '; });
}

// Node 20 writes other bytes in place of a file's name, zeros among them. So the name ends only
// where an address in the code follows it.
size_t length_of_v8_file(std::string_view rest, RuntimeRange addresses) {
  for (size_t end = rest.find('\0'); end < rest.size(); end = rest.find('\0', end + 1)) {
    if (rest.size() - end <= sizeof(JitdumpLine)) break;
    if (addresses.contains(ByteReader(rest.substr(end + 1)).read<RuntimeAddress>())) return end;
  }
  return rest.size() - 1;
}

}  // namespace

size_t JitdumpParser::wanted_size() const {
  if (!has_header_) return sizeof(JitdumpHeader);
  if (record_.size() < sizeof(JitdumpPrefix)) return sizeof(JitdumpPrefix);
  const auto prefix = ByteReader(record_).read<JitdumpPrefix>();
  const size_t most = prefix.kind == JitdumpRecord::LineTable
                          ? kLargestLineTable
                          : sizeof prefix + sizeof(JitdumpLoad) + CodeLog::kLongestName;
  return std::clamp<size_t>(prefix.size, sizeof prefix, most);
}

void JitdumpParser::feed(std::string_view bytes, WriteTime time, std::optional<Instant>) {
  ByteReader input(bytes);
  while (input.remaining() > 0 && !log_.broken_off_at()) {
    unwanted_ -= input.take(std::min(unwanted_, input.remaining())).size();
    record_ += input.take(std::min(wanted_size() - record_.size(), input.remaining()));
    if (record_.size() < wanted_size()) continue;
    try {
      ByteReader reader(record_);
      has_header_ ? read_record(reader, time) : read_header(reader);
    } catch (const Error&) {
      log_.break_off(last_stamp_.value_or(time.earliest),
                     has_header_ ? "one of its records is damaged"
                                 : "it is not a jitdump file of version 1 or 2");
    }
    record_.clear();
  }
}

// A record that is cut short is usual: runtimes write through a buffer.
void JitdumpParser::end_file() {
  record_.clear();
  line_table_.clear();
  loads_.clear();
  last_stamp_.reset();
  unwanted_ = 0;
  has_header_ = false;
}

void JitdumpParser::read_header(ByteReader& reader) {
  constexpr uint32_t kMagic = 0x4a695444;
  constexpr uint32_t kV8Padding = 0xdeadbeef;
  const auto header = reader.read<JitdumpHeader>();
  if (header.magic != kMagic || header.version > 2 || header.size < sizeof header) {
    throw Error("bad header");
  }
  has_header_ = true;
  is_from_v8_ = header.padding == kV8Padding;
  counts_cycles_ = (header.flags & 1U) != 0;
  unwanted_ = header.size - sizeof header;
}

void JitdumpParser::read_record(ByteReader& reader, WriteTime seen) {
  const auto prefix = reader.read<JitdumpPrefix>();
  // Stamps of any clock but CLOCK_MONOTONIC are no use, and then the file's growth has to do.
  const Instant stamp{nanoseconds(prefix.timestamp)};
  const bool is_our_clock = !counts_cycles_ && prefix.timestamp > 0 && stamp <= seen.latest;
  const WriteTime time = is_our_clock ? WriteTime{stamp, stamp} : seen;
  if (is_our_clock) last_stamp_ = std::max(last_stamp_.value_or(stamp), stamp);
  if (prefix.size < sizeof prefix) throw Error("bad size");
  unwanted_ = prefix.size - record_.size();
  if (prefix.kind == JitdumpRecord::Load) read_load(reader, time);
  if (prefix.kind == JitdumpRecord::Move) read_move(reader, time);
  if (prefix.kind != JitdumpRecord::LineTable) return;
  line_table_ = unwanted_ == 0 ? reader.take(reader.remaining()) : "";
  if (unwanted_ != 0) log_.skip_entry();
}

void JitdumpParser::read_load(ByteReader& reader, WriteTime time) {
  const auto load = reader.read<JitdumpLoad>();
  const std::string_view rest = reader.take(reader.remaining());
  const std::string_view name = rest.substr(0, rest.find('\0'));
  const RuntimeAddress start(load.address);
  JitCode code{{start, start + load.size}, time, name.empty() ? nullptr : log_.intern(name)};
  log_.add_lines(code, lines_of(code.range));
  line_table_.clear();
  const size_t index = log_.code().size();
  log_.add(code);
  if (log_.code().size() > index) loads_[load.index] = index;
}

void JitdumpParser::read_move(ByteReader& reader, WriteTime time) {
  const auto move = reader.read<JitdumpMove>();
  const auto load = loads_.find(move.index);
  if (load == loads_.end()) return log_.skip_entry();
  JitCode code = log_.code()[load->second];
  const RuntimeAddress from(move.old_address), to(move.new_address);
  log_.add({{from, from + move.size}, time});
  code.range = {to, to + move.size};
  code.time = time;
  log_.add(code);
}

// Nothing, unless the whole table makes sense.
std::vector<JitLine> JitdumpParser::lines_of(RuntimeRange code) {
  ByteReader reader(line_table_);
  if (reader.remaining() < 2 * sizeof(uint64_t) || reader.read<RuntimeAddress>() != code.start) {
    return {};
  }
  const uint64_t bias = is_from_v8_ ? kV8LineBias : 0;
  const RuntimeRange addresses{code.start + bias, code.end + bias + 1};
  std::vector<JitLine> lines;
  std::string_view own_file;  // As garbled.
  for (auto left = reader.read<uint64_t>(); left > 0; --left) {
    if (reader.remaining() <= sizeof(JitdumpLine)) return {};
    const auto entry = reader.read<JitdumpLine>();
    const std::string_view rest = std::string_view(line_table_).substr(reader.position());
    const size_t length = is_from_v8_ ? length_of_v8_file(rest, addresses) : rest.find('\0');
    if (length == std::string_view::npos) return {};
    std::string_view file = reader.take(length + 1);
    file = file.substr(0, std::min(length, file.find_last_not_of('\0') + 1));
    if (!addresses.contains(RuntimeAddress(entry.address))) continue;
    JitLine line{static_cast<uint32_t>(entry.address - addresses.start.value), entry.number};
    if (file == "\xff" && !lines.empty()) {
      line.file = lines.back().file;
    } else if (!is_from_v8_ || is_script_path(file)) {
      line.file = log_.intern(file);
    } else if (lines.empty()) {
      own_file = file;
    } else if (file != own_file) {
      line.number = 0;  // Inlined from a script that cannot be told.
    }
    lines.push_back(line);
  }
  return lines;
}

}  // namespace sprof
