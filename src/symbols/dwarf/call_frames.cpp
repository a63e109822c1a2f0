#include "symbols/dwarf/call_frames.hpp"

#include <dwarf.h>

#include <algorithm>
#include <cstdlib>
#include <unordered_map>

#include "symbols/dwarf/leb128.hpp"

namespace sprof {
namespace {

CfiExpression copy_expression(std::span<const Dwarf_Op> operations) {
  CfiExpression expression;
  for (const Dwarf_Op& each : operations) {
    expression.operations.push_back({each.atom, each.number, each.number2, each.offset});
  }
  return expression;
}

// libdw presents every rule as an expression; the common ones are recognised again here.
CfiRow::Recovery read_recovery(Dwarf_Frame* frame, unsigned number) {
  using Kind = CfiRow::Recovery::Kind;
  Dwarf_Op storage[3];
  Dwarf_Op* first = nullptr;
  size_t count = 0;
  if (dwarf_frame_register(frame, static_cast<int>(number), storage, &first, &count) != 0) {
    return {};
  }
  if (count == 0) return {first == nullptr ? Kind::Unchanged : Kind::Undefined};
  if (first->atom == DW_OP_call_frame_cfa) {
    if (count == 1) return {Kind::AtCfaOffset};
    if (count == 2 && first[1].atom == DW_OP_plus_uconst) {
      return {Kind::AtCfaOffset, static_cast<int64_t>(first[1].number)};
    }
  }
  const bool is_value = first[count - 1].atom == DW_OP_stack_value || first->atom == DW_OP_regx;
  return {is_value ? Kind::IsExpression : Kind::AtExpression, 0, copy_expression({first, count})};
}

// Reads a pointer of .eh_frame. `base` is the address of the reader's first byte.
uint64_t read_encoded(ByteReader& reader, unsigned encoding, uint64_t base, unsigned word_size) {
  uint64_t value = (encoding & 0x70) == DW_EH_PE_pcrel ? base + reader.position() : 0;
  switch (encoding & 0x0f) {
    case DW_EH_PE_absptr: value += reader.read_word(word_size); break;
    case DW_EH_PE_uleb128: value += read_uleb(reader); break;
    case DW_EH_PE_sleb128: value += read_sleb(reader); break;
    case DW_EH_PE_udata2: value += reader.read<uint16_t>(); break;
    case DW_EH_PE_udata4: value += reader.read<uint32_t>(); break;
    case DW_EH_PE_sdata2: value += static_cast<uint64_t>(reader.read<int16_t>()); break;
    case DW_EH_PE_sdata4: value += static_cast<uint64_t>(reader.read<int32_t>()); break;
    default: value += reader.read<uint64_t>();
  }
  return word_size == 8 ? value : static_cast<uint32_t>(value);
}

struct Encodings {
  unsigned address = DW_EH_PE_absptr;
  unsigned exception_table = DW_EH_PE_omit;
};

Encodings read_encodings(const Dwarf_CIE& cie, unsigned word_size) {
  Encodings encodings;
  ByteReader data(
      {reinterpret_cast<const char*>(cie.augmentation_data), cie.augmentation_data_size});
  for (const char letter : std::string_view(cie.augmentation)) {
    if (letter == 'R') encodings.address = data.read<uint8_t>();
    if (letter == 'L') encodings.exception_table = data.read<uint8_t>();
    if (letter == 'P') read_encoded(data, data.read<uint8_t>(), 0, word_size);
  }
  return encodings;
}

// Without section headers, .eh_frame_hdr says where .eh_frame starts; a zero ends it.
std::pair<ElfAddress, std::string_view> locate_eh_frame(const ElfFile& elf) {
  if (const ElfSection* section = elf.section(".eh_frame")) {
    return {section->range().start, section->bytes};
  }
  const GElf_Phdr* index = elf.program_header(PT_GNU_EH_FRAME);
  if (index == nullptr) return {};
  ByteReader reader(elf.bytes_at(ElfAddress(index->p_vaddr)));
  const auto encoding = static_cast<uint8_t>(reader.take(4)[1]);
  const ElfAddress start(read_encoded(reader, encoding, index->p_vaddr, elf.word_size()));
  return {start, elf.bytes_at(start)};
}

// Calls `visit` with each function's range and exception table, which may be zero. Damage ends the
// visits quietly: those before it are still right.
template <typename Visitor>
void for_each_function(const ElfFile& elf, Visitor visit) try {
  const auto [address, bytes] = locate_eh_frame(elf);
  if (bytes.empty()) return;
  Elf_Data data{const_cast<char*>(bytes.data()), ELF_T_BYTE, EV_CURRENT, bytes.size(), 0, 1};
  std::unordered_map<Dwarf_Off, Encodings> encodings;
  Dwarf_CFI_Entry entry;
  for (Dwarf_Off offset = 0, next = 0;
       dwarf_next_cfi(elf.header().e_ident, &data, true, offset, &next, &entry) == 0;
       offset = next) {
    if (dwarf_cfi_cie_p(&entry)) {
      encodings[offset] = read_encodings(entry.cie, elf.word_size());
      continue;
    }
    const auto position =
        static_cast<size_t>(reinterpret_cast<const char*>(entry.fde.start) - bytes.data());
    ByteReader reader(bytes.substr(position));
    const auto read = [&, base = address.value + position](unsigned encoding) {
      return read_encoded(reader, encoding, base, elf.word_size());
    };
    const Encodings encoding = encodings[entry.fde.CIE_pointer];
    const ElfAddress start(read(encoding.address));
    const uint64_t size = read(encoding.address & 0x0f);
    const bool has_table = encoding.exception_table != DW_EH_PE_omit && read_uleb(reader) >= 4 &&
                           ByteReader(reader).read<uint32_t>() != 0;
    const ElfAddress table(has_table ? read(encoding.exception_table) : 0);
    if (size > 0 && start.value != 0) visit(ElfRange{start, start + size}, table);
  }
} catch (const Error&) {
  return;
}

// An exception table begins with the function's calls, each with its landing pad.
void add_landing_pads(const ElfFile& elf, ElfAddress function, ElfAddress table,
                      std::vector<ElfAddress>& pads) try {
  ByteReader reader(elf.bytes_at(table));
  const auto read = [&](unsigned encoding) {
    return read_encoded(reader, encoding, table.value, elf.word_size());
  };
  const auto base_encoding = reader.read<uint8_t>();
  const ElfAddress base =
      base_encoding == DW_EH_PE_omit ? function : ElfAddress(read(base_encoding));
  if (reader.read<uint8_t>() != DW_EH_PE_omit) read_uleb(reader);
  const auto encoding = reader.read<uint8_t>();
  const uint64_t size = read_uleb(reader);
  for (const uint64_t end = reader.position() + size; reader.position() < end; read_uleb(reader)) {
    read(encoding);
    read(encoding);
    if (const uint64_t pad = read(encoding)) pads.push_back(base + pad);
  }
} catch (const Error&) {
  return;
}

}  // namespace

std::optional<CfiRow> read_cfi_row(Dwarf_CFI* table, ElfAddress address) {
  Dwarf_Frame* frame = nullptr;
  if (table == nullptr || dwarf_cfi_addrframe(table, address.value, &frame) != 0) return {};
  const std::unique_ptr<Dwarf_Frame, decltype(&free)> owner(frame, free);

  CfiRow row;
  const int return_register = dwarf_frame_info(frame, nullptr, nullptr, &row.is_signal_frame);
  row.return_register = static_cast<unsigned>(return_register);
  Dwarf_Op* cfa = nullptr;
  size_t count = 0;
  if (row.return_register >= CfiRow::kRegisterCount) return {};
  if (dwarf_frame_cfa(frame, &cfa, &count) != 0 || count == 0) return {};
  if (count == 1 && cfa->atom == DW_OP_bregx) {
    row.cfa_register = static_cast<unsigned>(cfa->number);
    row.cfa_offset = static_cast<int64_t>(cfa->number2);
  } else {
    row.cfa_expression = copy_expression({cfa, count});
  }
  for (unsigned number = 0; number < CfiRow::kRegisterCount; ++number) {
    row.registers[number] = read_recovery(frame, number);
  }
  return row;
}

std::vector<ElfRange> read_frame_ranges(const ElfFile& elf) {
  std::vector<ElfRange> ranges;
  for_each_function(elf, [&](ElfRange range, ElfAddress) { ranges.push_back(range); });
  std::sort(ranges.begin(), ranges.end(),
            [](ElfRange left, ElfRange right) { return left.start < right.start; });
  return ranges;
}

std::vector<ElfAddress> read_landing_pads(const ElfFile& elf) {
  std::vector<ElfAddress> pads;
  for_each_function(elf, [&](ElfRange range, ElfAddress table) {
    if (table.value != 0) add_landing_pads(elf, range.start, table, pads);
  });
  std::sort(pads.begin(), pads.end());
  pads.erase(std::unique(pads.begin(), pads.end()), pads.end());
  return pads;
}

}  // namespace sprof
