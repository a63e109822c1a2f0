#include "formats/gcov/gcno.hpp"

#include <unordered_map>

namespace sprof {
namespace {

constexpr uint32_t kOnTree = 1;
constexpr uint32_t kFake = 2;

class NotesReader {
 public:
  GcovNotes read(std::string_view bytes, GcnoLines lines) {
    GcovReader reader = GcovReader::open(bytes, gcov_tag::kNotesMagic);
    notes_.version = reader.version();
    notes_.stamp = reader.word();
    if (notes_.version.counts_bytes()) reader.word();
    if (notes_.version.is_at_least(9)) notes_.directory = reader.string();
    if (notes_.version.is_at_least(8)) reader.word();
    blocks_left_ = bytes.size();
    while (reader.remaining() > 0) {
      const uint32_t tag = reader.word();
      if (tag == 0) break;
      GcovReader payload = reader.payload(reader.word());
      if (tag == gcov_tag::kFunction) read_function(payload);
      if (tag == gcov_tag::kBlocks) read_blocks(payload);
      if (tag == gcov_tag::kArcs) read_arcs(payload);
      if (tag == gcov_tag::kLines && lines == GcnoLines::Read) read_lines(payload);
    }
    for (const GcovNotes::Function& each : notes_.functions) {
      if (each.block_count < 2) throw Error("function {} has no blocks", each.name);
    }
    return std::move(notes_);
  }

 private:
  GcovNotes::Function& function() {
    if (notes_.functions.empty()) throw Error("it has a graph before any function");
    return notes_.functions.back();
  }

  uint32_t file_named(const std::string& name) {
    const auto [entry, is_new] = files_.try_emplace(name, notes_.files.size());
    if (is_new) notes_.files.push_back(name);
    return entry->second;
  }

  uint32_t read_block(GcovReader& payload) {
    const uint32_t block = payload.word();
    if (block >= function().block_count) throw Error("{} has no block {}", function().name, block);
    return block;
  }

  void read_function(GcovReader& payload) {
    GcovNotes::Function& added = notes_.functions.emplace_back();
    added.id = payload.function_id();
    added.name = payload.string();
    if (notes_.version.is_at_least(8)) added.is_artificial = payload.word() != 0;
    added.start = {file_named(payload.string()), payload.word()};
    if (!notes_.version.is_at_least(8)) return;
    payload.word();
    added.end_line = payload.word();
  }

  // Every block has an arc somewhere in the file, which bounds their number.
  void read_blocks(GcovReader& payload) {
    const uint64_t count = notes_.version.is_at_least(8) ? payload.word() : payload.remaining() / 4;
    if (count > blocks_left_ || function().block_count != 0) {
      throw Error("the number of blocks in {} is impossible", function().name);
    }
    blocks_left_ -= count;
    function().block_count = static_cast<uint32_t>(count);
  }

  void read_arcs(GcovReader& payload) {
    const uint32_t from = read_block(payload);
    while (payload.remaining() > 0) {
      const uint32_t to = read_block(payload);
      const uint32_t flags = payload.word();
      function().arcs.push_back({from, to, (flags & kOnTree) != 0, (flags & kFake) != 0});
    }
  }

  // A zero introduces a file's name; an empty name ends the list.
  void read_lines(GcovReader& payload) {
    const uint32_t block = read_block(payload);
    for (uint32_t file = function().start.file;;) {
      if (const uint32_t line = payload.word()) {
        function().lines[block].push_back({file, line});
        continue;
      }
      const std::string name = payload.string();
      if (name.empty()) return;
      file = file_named(name);
    }
  }

  GcovNotes notes_;
  std::unordered_map<std::string, uint32_t> files_;
  uint64_t blocks_left_ = 0;
};

void write_graph(GcovWriter& file, const GcovNotes& notes, const GcovNotes::Function& function) {
  file.record(gcov_tag::kBlocks, [&](GcovWriter& out) {
    if (notes.version.is_at_least(8)) return out.write(function.block_count);
    out.append(std::string(function.block_count * sizeof(uint32_t), '\0'));
  });
  for (auto arc = function.arcs.begin(); arc != function.arcs.end();) {
    file.record(gcov_tag::kArcs, [&](GcovWriter& out) {
      const uint32_t from = arc->from;
      for (out.write(from); arc != function.arcs.end() && arc->from == from; ++arc) {
        out.words({arc->to, (arc->is_on_tree ? kOnTree : 0) | (arc->is_fake ? kFake : 0)});
      }
    });
  }
  for (const auto& block : function.lines) {
    file.record(gcov_tag::kLines, [&](GcovWriter& out) {
      out.write(block.first);
      for (const SourcePosition position : block.second) {
        out.words({0});
        out.string(notes.files[position.file]);
        out.write(position.line);
      }
      out.words({0, 0});
    });
  }
}

}  // namespace

GcovNotes read_gcno(std::string_view bytes, GcnoLines lines) {
  return NotesReader().read(bytes, lines);
}

std::string write_gcno(const GcovNotes& notes) {
  const GcovVersion& version = notes.version;
  GcovWriter file(version);
  file.words({gcov_tag::kNotesMagic, version.word(), notes.stamp});
  // llvm-cov 14 knows no checksum, and takes this one for the length of the string that follows.
  if (version.counts_bytes()) file.write(static_cast<uint32_t>(notes.directory.size() + 5));
  if (version.is_at_least(9)) file.string(notes.directory);
  if (version.is_at_least(8)) file.words({0});
  for (const GcovNotes::Function& function : notes.functions) {
    file.record(gcov_tag::kFunction, [&](GcovWriter& out) {
      out.function_id(function.id);
      out.string(function.name);
      if (version.is_at_least(8)) out.words({function.is_artificial ? 1U : 0U});
      out.string(notes.files[function.start.file]);
      out.write(function.start.line);
      if (version.is_at_least(8)) out.words({1, function.end_line});
      if (version.is_at_least(9)) out.words({1});
    });
    write_graph(file, notes, function);
  }
  if (!version.counts_bytes() && version.is_clangs()) file.words({0, 0});
  return file.take();
}

}  // namespace sprof
