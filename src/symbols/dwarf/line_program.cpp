#include "symbols/dwarf/line_program.hpp"

#include <dwarf.h>

#include <filesystem>
#include <utility>

#include "symbols/dwarf/leb128.hpp"
#include "symbols/elf_file.hpp"

namespace sprof {
namespace {

// Joins two paths, and removes "." and "name/..", so that one file has one spelling.
std::string join_paths(std::string_view directory, std::string_view name) {
  std::string path(name);
  if (!name.starts_with('/') && !directory.empty()) path = std::string(directory) + "/" + path;
  if (path.find("./") == std::string::npos && path.find("//") == std::string::npos) return path;
  // After a symbolic link, ".." leads to the parent of the link's target.
  const size_t last_parent = (path + '/').rfind("/../");
  if (path.starts_with('/') && last_parent != std::string::npos) {
    const std::filesystem::path head = path.substr(0, last_parent + 3);
    std::error_code error;
    if (!std::filesystem::equivalent(head, head.lexically_normal(), error)) {
      const std::string real = std::filesystem::canonical(head, error);
      if (!error) path.replace(0, last_parent + 3, real);
    }
  }
  return std::filesystem::path(path).lexically_normal();
}

class LineProgramReader {
 public:
  LineProgramReader(const LineSections& sections, uint64_t offset, LineProgram& program,
                    bool keeps_discriminators)
      : sections_(sections),
        reader_(sections.lines),
        program_(program),
        keeps_discriminators_(keeps_discriminators) {
    reader_.take(offset);
  }

  void read(std::string_view compilation_directory) {
    uint64_t length = reader_.read<uint32_t>();
    if (length == UINT32_MAX) {
      offset_size_ = 8;
      length = reader_.read<uint64_t>();
    }
    reader_ = ByteReader(reader_.take(length));
    const auto version = reader_.read<uint16_t>();
    if (version < 2 || version > 5) return;
    if (version == 5) reader_.take(2);
    const std::string_view header = reader_.take(reader_.read_word(offset_size_));
    const std::string_view instructions = reader_.take(reader_.remaining());

    reader_ = ByteReader(header);
    read_parameters(version);
    version == 5 ? read_files(compilation_directory) : read_old_files(compilation_directory);
    if (line_range_ == 0) return;
    reader_ = ByteReader(instructions);
    start_sequence();
    while (reader_.remaining() > 0) execute(reader_.read<uint8_t>());
  }

 private:
  struct Entry {
    std::string_view path;
    uint64_t directory = 0;
    uint64_t digest = 0;
  };

  void read_parameters(unsigned version) {
    instruction_size_ = reader_.read<uint8_t>();
    if (version >= 4) reader_.take(1);
    starts_as_statement_ = reader_.read<uint8_t>() != 0;
    line_base_ = reader_.read<int8_t>();  // NOLINT(bugprone-signed-char-misuse): it is a number.
    line_range_ = reader_.read<uint8_t>();
    operand_counts_ = reader_.take(reader_.read<uint8_t>() - size_t{1});
  }

  std::string_view read_string() {
    const std::string_view text = string_at(ByteReader(reader_).take(reader_.remaining()), 0);
    reader_.take(text.size() + 1);
    return text;
  }

  void add_file(const std::vector<std::string>& directories, Entry file) {
    const bool is_known = file.directory < directories.size();
    program_.files.push_back(join_paths(is_known ? directories[file.directory] : "", file.path));
  }

  void read_old_files(std::string_view compilation_directory) {
    std::vector<std::string> directories = {std::string(compilation_directory)};
    for (std::string_view name; !(name = read_string()).empty();) {
      directories.push_back(join_paths(compilation_directory, name));
    }
    program_.files.emplace_back();  // Numbers start at one.
    for (std::string_view name; !(name = read_string()).empty();) {
      add_file(directories, {name, read_uleb(reader_)});
      read_uleb(reader_);
      read_uleb(reader_);
    }
  }

  void read_files(std::string_view compilation_directory) {
    std::vector<std::string> directories;
    for (const Entry& entry : read_entries()) {
      const bool is_first = directories.empty();
      if (is_first && compilation_directory.starts_with('/') && !entry.path.starts_with('/')) {
        directories.push_back(join_paths(compilation_directory, entry.path));
      } else {
        directories.push_back(join_paths(is_first ? "" : directories[0], entry.path));
      }
    }
    for (const Entry& entry : read_entries()) {
      add_file(directories, entry);
      program_.digests.push_back(entry.digest);
    }
  }

  std::vector<Entry> read_entries() {
    std::vector<std::pair<uint64_t, uint64_t>> fields(reader_.read<uint8_t>());
    for (auto& [content, form] : fields) {
      content = read_uleb(reader_);
      form = read_uleb(reader_);
    }
    std::vector<Entry> entries;
    for (uint64_t count = read_uleb(reader_); count > 0 && !fields.empty(); --count) {
      Entry& entry = entries.emplace_back();
      for (const auto& [content, form] : fields) {
        const Entry value = read_form(form);
        if (content == DW_LNCT_path) entry.path = value.path;
        if (content == DW_LNCT_directory_index) entry.directory = value.directory;
        if (content == DW_LNCT_MD5) entry.digest = value.digest;
      }
    }
    return entries;
  }

  Entry read_form(uint64_t form) {
    switch (form) {
      case DW_FORM_string: return {read_string()};
      case DW_FORM_strp: return {string_at(sections_.strings, reader_.read_word(offset_size_))};
      case DW_FORM_line_strp:
        return {string_at(sections_.line_strings, reader_.read_word(offset_size_))};
      case DW_FORM_udata: return {"", read_uleb(reader_)};
      case DW_FORM_data1: return {"", reader_.read<uint8_t>()};
      case DW_FORM_data2: return {"", reader_.read<uint16_t>()};
      case DW_FORM_data4: return {"", reader_.read<uint32_t>()};
      case DW_FORM_data8: return {"", reader_.read<uint64_t>()};
      case DW_FORM_data16: return {"", 0, ByteReader(reader_.take(16)).read<uint64_t>()};
      case DW_FORM_block: reader_.take(read_uleb(reader_)); return {};
      default: throw Error("unknown form {:#x} in a line table", form);
    }
  }

  void start_sequence() {
    row_ = {ElfAddress(), 1, 1, starts_as_statement_};
    rows_.clear();
    discriminators_.clear();
  }

  void add_row() {
    rows_.push_back(row_);
    if (keeps_discriminators_) discriminators_.push_back(std::exchange(discriminator_, 0));
  }

  void advance(uint64_t instructions) {
    row_.address = row_.address + instructions * instruction_size_;
  }

  void execute(unsigned opcode) {
    const auto first_special = static_cast<unsigned>(operand_counts_.size() + 1);
    if (opcode >= first_special) {
      advance((opcode - first_special) / line_range_);
      row_.line += static_cast<uint32_t>(line_base_) + (opcode - first_special) % line_range_;
      return add_row();
    }
    switch (opcode) {
      case 0: return execute_extended(ByteReader(reader_.take(read_uleb(reader_))));
      case DW_LNS_copy: return add_row();
      case DW_LNS_advance_pc: return advance(read_uleb(reader_));
      case DW_LNS_const_add_pc: return advance((255 - first_special) / line_range_);
      case DW_LNS_fixed_advance_pc: row_.address = row_.address + reader_.read<uint16_t>(); return;
      case DW_LNS_advance_line: row_.line += static_cast<uint32_t>(read_sleb(reader_)); return;
      case DW_LNS_set_file: row_.file = read_uleb(reader_) & INT32_MAX; return;
      case DW_LNS_negate_stmt: row_.is_statement = row_.is_statement == 0; return;
      default:
        for (char count = operand_counts_[opcode - 1]; count > 0; --count) read_uleb(reader_);
    }
  }

  void execute_extended(ByteReader operation) {
    const auto opcode = operation.read<uint8_t>();
    if (opcode == DW_LNE_set_address) {
      row_.address = ElfAddress(operation.read_word(operation.remaining() == 4 ? 4 : 8));
    } else if (opcode == DW_LNE_set_discriminator) {
      discriminator_ = static_cast<uint32_t>(read_uleb(operation));
    } else if (opcode == DW_LNE_end_sequence) {
      if (!rows_.empty()) {
        program_.sequences.push_back({{rows_[0].address, row_.address}, rows_, discriminators_});
      }
      start_sequence();
    }
  }

  const LineSections& sections_;
  ByteReader reader_;
  LineProgram& program_;
  bool keeps_discriminators_;
  unsigned offset_size_ = 4;
  unsigned instruction_size_ = 1;
  unsigned line_range_ = 0;
  int line_base_ = 0;
  bool starts_as_statement_ = true;
  std::string_view operand_counts_;
  LineRow row_;
  uint32_t discriminator_ = 0;
  std::vector<LineRow> rows_;
  std::vector<uint32_t> discriminators_;
};

}  // namespace

LineProgram read_line_program(const LineSections& sections, uint64_t offset,
                              std::string_view compilation_directory, bool with_discriminators) {
  LineProgram program;
  try {
    LineProgramReader(sections, offset, program, with_discriminators).read(compilation_directory);
  } catch (const Error&) {
    // Whole sequences before the damage are still right.
  }
  return program;
}

}  // namespace sprof
