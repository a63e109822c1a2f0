#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/address.hpp"
#include "base/file_descriptor.hpp"
#include "symbols/dwarf/cfi_row.hpp"
#include "symbols/dwarf/line_table.hpp"

namespace sprof {

struct ElfSymbol;

struct Segment {
  ElfRange range;
  uint64_t file_offset = 0;
  bool executable = false;
};

struct FunctionSymbol {
  ElfRange range;
  std::string name;  // As linked; "module+0xSTART" for stripped code.
  bool is_ifunc = false;
  bool is_unnamed = false;  // Known only from .eh_frame.
  ElfAddress original;      // For a clone such as f.part.0, where f starts; else range.start.
  bool is_plt_stub = false;
  bool is_local = false;
  bool may_be_alias = false;     // Weak, without a size or of an old version, as second names are.
  bool is_size_guessed = false;  // It is taken to end where the next known function begins.

  // The unlikely half of a function: it is jumped into, never called.
  bool is_cold_part() const { return name.ends_with(".cold") || name.find(".cold.") != name.npos; }
};

// One level of source code at an address: a function, or a call inlined into it.
struct SourceFrame {
  std::string name;         // Demangled and readable.
  std::string system_name;  // As linked.
  std::string file;         // Of `line`; empty when unknown.
  uint32_t line = 0;
  uint32_t start_line = 0;
  ElfAddress function_start;  // Zero for an inlined call.
  bool is_merged = false;     // Identical functions share this code, and `name` is "f | g".
  std::string source_name;    // As its programmer wrote it, if it takes debug data to tell.
};

// One such level as a compiler names it when it reads a profile.
struct CompilerPosition {
  std::string function;      // As linked, without the suffix of a clone.
  uint32_t line_offset = 0;  // From the function's first line, modulo 65,536.
  uint32_t discriminator = 0;
  bool has_line = false;
};

enum class NameDetail { SymbolsOnly, LinesAndInlines };

struct DebugSearch {
  std::string root;  // The target's root directory, such as /proc/PID/root; searched before ours.
  bool use_debuginfod = false;
};

// One ELF file with its debug data. Opening reads the headers alone; the rest is read on first
// use. The file stays mapped, so it may be deleted or replaced. Not thread-safe.
class Binary {
 public:
  // These give null with errno set: to ENOEXEC for what is not an x86 ELF file.
  static std::shared_ptr<Binary> open(FileDescriptor file, std::string path,
                                      DebugSearch search = {});
  static std::shared_ptr<Binary> from_image(std::string_view image, std::string name);
  // From what a process has mapped of a file, each part at its file offset and as relocated.
  static std::shared_ptr<Binary> from_loaded_image(std::string image, LoadBias bias,
                                                   std::string path, DebugSearch search);
  ~Binary();

  const std::string& path() const;
  unsigned word_size() const;
  const std::string& build_id() const;  // In hex; may be empty.
  const std::string& soname() const;
  bool is_program() const;  // An executable, PIE or not, as opposed to a library.
  bool is_loader() const;   // ld.so, which for musl is the C library too.
  bool is_loaded_image() const;
  ElfAddress entry_point() const;
  const std::vector<Segment>& segments() const;
  ElfRange span() const;       // Of all segments; empty if there are none.
  ElfRange code_span() const;  // Of the executable ones.
  std::vector<std::string> needed_libraries() const;
  std::vector<std::string> library_paths() const;  // DT_RUNPATH, else DT_RPATH, as written.

  // The bias of a process that maps `file_offset` executable at `start`.
  std::optional<LoadBias> bias_of_mapping(RuntimeAddress start, uint64_t file_offset) const;

  // The file's bytes from `address` to the end of its segment; empty outside the file.
  std::span<const uint8_t> bytes_at(ElfAddress address) const;

  // The address that a word of data holds once the module is loaded. Zero is a function that only
  // the loader can find.
  std::optional<ElfAddress> pointer_at(ElfAddress slot);

  // Sorted by address, aliases included, the best name of each address first.
  const std::vector<FunctionSymbol>& functions();
  const FunctionSymbol* function_at(ElfAddress address);
  std::optional<ElfAddress> find_symbol(const std::string& name);  // Code or data, defined here.
  std::vector<ElfSymbol> symbols();  // Read anew at each call. The names are the file's bytes.
  bool imports_symbol(const std::string& name);
  std::optional<ElfRange> find_export(std::string_view name) const;  // Reads no debug file.
  // The identical function that does this one's work, if the compiler left of it only a jump.
  const FunctionSymbol* merged_into(const FunctionSymbol& function);

  // The names of functions that the linker merged into this one and then dropped.
  std::vector<std::string> discarded_twins(const FunctionSymbol& function);

  // Sorted guesses at the functions that functions() lacks, from whoever can decode instructions.
  // Once they are made, describe() goes by them too.
  const std::vector<ElfRange>& inferred_functions(std::vector<ElfRange> (*infer)(Binary&));
  std::vector<ElfRange> code_outside_functions();
  // In a stripped file, a function of guessed size may be followed by others that have no name.
  bool may_hide_neighbours(const FunctionSymbol& function);

  // Innermost first, and never empty.
  std::vector<SourceFrame> describe(ElfAddress address, NameDetail detail);
  // Outermost first; empty without debug data.
  std::vector<CompilerPosition> compiler_positions_at(ElfAddress address);
  std::string compiler_at(ElfAddress address);    // As its unit names it; may be empty.
  bool may_be_fortran_at(ElfAddress address);     // Far cheaper than describing it.
  void prefer_name(const FunctionSymbol& alias);  // One of functions(): describe() then uses it.
  bool has_symbol_table();
  bool has_line_table();
  LineTable line_table(const SourceFilter& is_wanted);
  std::vector<std::string> debug_file_candidates() const;  // For a message when there is none.
  // What has kept names or lines from being read so far, each as a clause about "it".
  std::vector<std::string> problems() const;

  std::optional<CfiRow> cfi_row_at(ElfAddress address);  // From .eh_frame, else .debug_frame.
  const std::vector<ElfRange>& frame_ranges();           // The functions of .eh_frame, sorted.
  std::optional<ElfAddress> frame_index() const;         // Where .eh_frame_hdr is.
  bool is_in_plt(ElfAddress address) const;
  bool is_in_got(ElfAddress address) const;
  bool is_go() const;
  bool has_section(const std::string& name) const;
  std::optional<ElfRange> section_range(std::string_view name) const;
  bool has_text_relocations() const;

  // Where exceptions enter the code of `range`, sorted.
  std::span<const ElfAddress> landing_pads(ElfRange range);

  // Copies the names out of the file, so that they survive its being overwritten in place. Call it
  // once the module turns out to matter; later calls cost nothing.
  void preserve_names();
  // For a module that matters, has another thread work out functions(); a later call collects them,
  // and a process forked after that finds them ready.
  void read_functions_ahead();
  // The file was overwritten in place. What was not preserved or read before is now left unnamed.
  bool was_overwritten() const;

 private:
  struct Parts;
  explicit Binary(std::unique_ptr<Parts> parts);
  std::unique_ptr<Parts> parts_;
};

}  // namespace sprof
