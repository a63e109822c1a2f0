#pragma once

#include <deque>
#include <optional>
#include <span>
#include <unordered_set>
#include <vector>

#include "probes/plan/routine.hpp"
#include "symbols/binary.hpp"

namespace sprof {

// Decodes the functions that are to be probed, and their neighbours, and finds every way into them.
// The rest of the module is only searched for references, so the cost follows what is wanted.
class CodeAnalysis {
 public:
  CodeAnalysis(Binary& binary, std::span<const ElfAddress> wanted);

  Binary& binary() const { return binary_; }
  Abi abi() const { return abi_; }
  std::deque<Routine>& routines() { return routines_; }
  Routine* routine_at(ElfAddress address);
  Step* step_starting(ElfAddress address);
  std::vector<Routine*> routines_near(ElfAddress address);

 private:
  // From the start of one function to the start of the next.
  struct Unit {
    const FunctionSymbol* symbol;
    ElfAddress end;
    Routine* routine = nullptr;
  };

  // code_analysis.cpp: which functions make up which routines.
  void list_units();
  Unit* unit_at(ElfAddress address);
  std::span<Unit> units_near(ElfAddress address);
  bool is_fragment(const Unit& unit);
  void build_routine(Unit& first);
  void append_unit(Routine& routine, Unit& unit);

  // code_analysis_references.cpp: what refers to them.
  void follow_references(Routine& routine);
  void follow_references_of_others();
  bool may_refer_to_routines(ElfRange range, const std::vector<bool>& analysed) const;
  void follow_reference(const Instruction& from, const Routine* owner);
  void follow_foreign_jump(const Instruction& from, Routine& routine);
  void follow_operand(const Instruction& from, ElfAddress address, bool is_certain);
  void note_read(ElfRange data);
  void note_address_taken(ElfAddress address, bool is_certain);
  void follow_relative_table(Routine& routine, ElfAddress table, ElfAddress base);
  void list_evident_tables();
  void follow_tables(Routine& routine);
  void follow_stored_addresses();

  Binary& binary_;
  Abi abi_;
  ElfRange code_;
  bool has_fixed_address_ = false;
  std::vector<Unit> units_;
  Unit* latest_unit_ = nullptr;
  std::deque<Routine> routines_;
  std::unordered_set<ElfAddress> evident_tables_;  // Of jumps, by offsets from their own starts.
};

// Whether the unwind data shows nothing but a return address on the stack here, or is missing.
bool is_frameless_at(Binary& binary, ElfAddress address);

// Whether this is the cold part of another function, which is jumped into and never called.
bool is_cold_part(Binary& binary, const FunctionSymbol& symbol);

// What the i386 code before `index` has just put in a register: the address of the GOT, or of a
// jump table. It learns its own address from a call, and adds a constant.
std::optional<ElfAddress> computed_base(std::span<const Step> steps, size_t index);

}  // namespace sprof
