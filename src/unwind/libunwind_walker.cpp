#include "unwind/libunwind_walker.hpp"

#include <libunwind.h>

#include "base/error.hpp"
#include "unwind/stack_reader.hpp"
#include "unwind/stack_walker.hpp"

// Exported for libunwind-ptrace and perf, but in no installed header.
extern "C" int UNW_OBJ(dwarf_search_unwind_table)(unw_addr_space_t, unw_word_t, unw_dyn_info_t*,
                                                  unw_proc_info_t*, int, void*);

namespace sprof {
namespace {

// What the accessors see during one walk.
struct LibunwindTarget {
  const Snapshot& snapshot;
  const CodeMap& code;
  StackReader stack;
  const CodeMapping* module = nullptr;  // The one whose unwind data was last searched.
  WalkEnd failure = WalkEnd::NoRule;

  static LibunwindTarget& from(void* argument) { return *static_cast<LibunwindTarget*>(argument); }
};

int find_procedure(unw_addr_space_t space, unw_word_t ip, unw_proc_info_t* procedure,
                   int needs_unwind_info, void* argument) {
  // The header of .eh_frame_hdr as every linker writes it: version, then three encodings.
  constexpr std::array<uint8_t, 4> kSortedTable = {1, 0x1b, 0x03, 0x3b};
  constexpr size_t kHeaderSize = 12;
  LibunwindTarget& target = LibunwindTarget::from(argument);
  const CodeMapping* mapping = target.code.find(RuntimeAddress(ip));
  if (mapping == nullptr || !mapping->binary) return -UNW_ENOINFO;
  const std::optional<ElfAddress> index = mapping->binary->frame_index();
  if (!index) return -UNW_ENOINFO;
  const std::span<const uint8_t> header = mapping->binary->bytes_at(*index);
  if (header.size() < kHeaderSize ||
      !std::equal(kSortedTable.begin(), kSortedTable.end(), header.begin())) {
    return -UNW_ENOINFO;
  }
  uint32_t entries = 0;
  std::memcpy(&entries, &header[8], sizeof entries);

  unw_dyn_info_t table{};
  table.start_ip = mapping->range.start.value;
  table.end_ip = mapping->range.end.value;
  table.format = UNW_INFO_FORMAT_REMOTE_TABLE;
  table.u.rti.segbase = mapping->bias.to_runtime(*index).value;
  table.u.rti.table_data = table.u.rti.segbase + kHeaderSize;
  table.u.rti.table_len = entries;
  target.module = mapping;
  return UNW_OBJ(dwarf_search_unwind_table)(space, ip, &table, procedure, needs_unwind_info,
                                            argument);
}

bool read_module(const CodeMapping* mapping, unw_word_t address, unw_word_t* value) {
  if (mapping == nullptr || !mapping->binary) return false;
  const auto bytes = mapping->binary->bytes_at(mapping->bias.to_elf(RuntimeAddress(address)));
  if (bytes.empty()) return false;
  *value = 0;
  std::memcpy(value, bytes.data(), std::min(bytes.size(), sizeof *value));
  return true;
}

int access_memory(unw_addr_space_t, unw_word_t address, unw_word_t* value, int writes,
                  void* argument) {
  LibunwindTarget& target = LibunwindTarget::from(argument);
  if (writes != 0) return -UNW_EINVAL;
  const bool is_stack =
      address - target.snapshot.registers.sp().value < target.snapshot.stack.size();
  if (!is_stack) {
    if (read_module(target.module, address, value)) return 0;
    // A cached rule may hold an expression of any module.
    for (const CodeMapping& mapping : target.code.mappings()) {
      if (read_module(&mapping, address, value)) return 0;
    }
  }
  const std::optional<uint64_t> word = target.stack.read<uint64_t>(address);
  if (!word) target.failure = WalkEnd::StackMissing;
  *value = word.value_or(0);
  return word ? 0 : -UNW_EINVAL;
}

// libunwind numbers the general registers as DWARF does.
int access_register(unw_addr_space_t, unw_regnum_t number, unw_word_t* value, int writes,
                    void* argument) {
  LibunwindTarget& target = LibunwindTarget::from(argument);
  if (writes != 0 || !target.snapshot.registers.has(static_cast<unsigned>(number))) {
    target.failure = WalkEnd::RegisterMissing;
    return -UNW_EBADREG;
  }
  *value = target.snapshot.registers.values[static_cast<unsigned>(number)];
  return 0;
}

class LibunwindWalker : public Unwinder {
 public:
  LibunwindWalker() {
    unw_accessors_t accessors{};
    accessors.find_proc_info = find_procedure;
    accessors.put_unwind_info = [](unw_addr_space_t, unw_proc_info_t*, void*) {};
    accessors.get_dyn_info_list_addr = [](unw_addr_space_t, unw_word_t*, void*) -> int {
      return -UNW_ENOINFO;
    };
    accessors.access_mem = access_memory;
    accessors.access_reg = access_register;
    space_.reset(unw_create_addr_space(&accessors, 0));
    if (!space_) throw Error("libunwind cannot start; use --unwind cfi");
    unw_set_caching_policy(space_.get(), UNW_CACHE_GLOBAL);
  }

  Walk walk(const Snapshot& snapshot, const CodeMap& code, std::vector<Frame>& frames) override {
    if (snapshot.registers.abi != Abi::X86_64) {
      return walk_stack(UnwindMethod::Cfi, rules_, snapshot, code, frames);
    }
    // Its cache knows run-time addresses only.
    if (std::exchange(code_version_, code.version()) != code.version()) {
      unw_flush_cache(space_.get(), 0, 0);
    }
    LibunwindTarget target{snapshot, code, StackReader(snapshot)};
    frames.clear();
    const WalkEnd end = step_to_end(target, frames);
    if (frames.empty()) frames.push_back(frame_at(nullptr, snapshot.registers.pc(), false));
    return {end, target.stack.top()};
  }

 private:
  // libunwind reports many a failure as the end of the stack. So our rules say which frame is the
  // first, and which was interrupted; the frames themselves are all libunwind's.
  WalkEnd step_to_end(LibunwindTarget& target, std::vector<Frame>& frames) {
    unw_cursor_t cursor;
    if (unw_init_remote(&cursor, space_.get(), &target) != 0) return target.failure;
    for (RuleUse use = RuleUse::Interrupted; frames.size() < kMostFrames;) {
      RuntimeAddress pc;
      unw_get_reg(&cursor, UNW_REG_IP, &pc.value);
      const CodeMapping* mapping = target.code.find(use == RuleUse::Returned ? pc - 1 : pc);
      if (mapping == nullptr) return WalkEnd::UnknownCode;
      const Rule& rule = rules_.find(*mapping, mapping->bias.to_elf(pc), use);
      frames.push_back(frame_at(mapping, pc, rule.follows_call));
      unw_get_reg(&cursor, UNW_REG_SP, &frames.back().sp.value);
      if (rule.kind == Rule::Kind::Outermost) return WalkEnd::Complete;
      use = rule.interrupts ? RuleUse::Interrupted : RuleUse::Returned;
      if (unw_step(&cursor) <= 0) return target.failure;
    }
    return WalkEnd::TooDeep;
  }

  struct SpaceDestroyer {
    void operator()(unw_addr_space_t space) const { unw_destroy_addr_space(space); }
  };
  std::unique_ptr<unw_addr_space, SpaceDestroyer> space_;
  uint64_t code_version_ = 0;
  RuleCache rules_;
};

}  // namespace

std::unique_ptr<Unwinder> create_libunwind_walker() {
  return std::make_unique<LibunwindWalker>();
}

}  // namespace sprof
