#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "symbols/binary.hpp"
#include "symbols/dwarf/call_frames.hpp"
#include "symbols/dwarf/debug_info.hpp"
#include "symbols/functions_ahead.hpp"
#include "symbols/go_table.hpp"
#include "symbols/lazy.hpp"
#include "symbols/merged_functions.hpp"

namespace sprof {

// The files and tables behind a Binary, each read on first use. They are here so that binary.hpp
// needs no header of elfutils.
struct Binary::Parts {
  Parts(std::unique_ptr<ElfFile> file, std::string its_path, DebugSearch its_search);

  const DebugFile& debug_file();
  std::vector<ElfSymbol> symbols();  // The fullest table that there is, then the exports.
  GoTable& go_table();
  MergedFunctions& merged(const std::vector<FunctionSymbol>& table);
  DebugUnit* unit_at(ElfAddress address);

  // Innermost first, and never empty. Names are empty where they are unknown.
  std::vector<SourceFrame> source_frames(DebugInfo* info, ElfAddress address);

  const ElfFile* dwarf_holder();
  DebugInfo* debug_info();  // Null if there is none, or its file has been overwritten.
  Dwarf_CFI* eh_frame();
  Dwarf_CFI* debug_frame();

  const std::unique_ptr<ElfFile> elf;
  const std::string path;
  const DebugSearch search;
  std::vector<Segment> segments;
  std::string soname;
  bool is_program = false;
  bool is_loaded_image = false;
  bool tried_to_preserve = false;
  std::set<std::string> problems;
  Lazy<bool> is_loader;
  std::optional<std::vector<ElfRange>> inferred_functions;
  std::unordered_map<ElfAddress, const FunctionSymbol*> preferred_names;
  Lazy<std::vector<ElfRange>> frame_ranges;
  Lazy<std::vector<ElfAddress>> landing_pads;
  Lazy<std::vector<FunctionSymbol>> functions;
  std::optional<FunctionsAhead> functions_ahead;
  Lazy<std::unordered_map<ElfAddress, ElfAddress>> pointers;

 private:
  using OwnedCfi = std::unique_ptr<Dwarf_CFI, CfiCloser>;

  Lazy<DebugFile> debug_file_;
  Lazy<std::unique_ptr<ElfFile>> mini_debug_info_;
  Lazy<GoTable> go_table_;
  Lazy<MergedFunctions> merged_;
  Lazy<OwnedCfi> eh_frame_;
  Lazy<std::unique_ptr<DwarfFile>> debug_frame_;
  Lazy<std::unique_ptr<DebugInfo>> debug_info_;
  const ElfFile* debug_info_holder_ = nullptr;
};

}  // namespace sprof
