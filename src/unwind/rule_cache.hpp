#pragma once

#include <deque>
#include <vector>

#include "unwind/code_map.hpp"
#include "unwind/rule.hpp"

namespace sprof {

enum class RuleUse : uint8_t {
  Interrupted = 1,  // At a leaf, or where a signal came.
  Returned,         // At a return address.
  SecondOpinion,    // From the instructions alone, where the unwind data led nowhere.
};

// One rule for each address that a walk has met, shared by every process that maps the module.
class RuleCache {
 public:
  // The result is valid until the next call.
  const Rule& find(const CodeMapping& mapping, ElfAddress address, RuleUse use) {
    if (!mapping.binary) return generated_code_[use == RuleUse::Returned ? 1 : 0];
    const Key key{address.value, uint64_t{mapping.module} << 2 | static_cast<uint64_t>(use)};
    Entry& entry = slot_for(key);
    return entry.key == key ? entry.rule : compile(*mapping.binary, key, use);
  }

 private:
  struct Key {
    uint64_t address = 0;
    uint64_t module_and_use = 0;  // Zero in a free slot.
    bool operator==(const Key&) const = default;
  };
  struct alignas(64) Entry {
    Key key;
    Rule rule;
  };

  Entry& slot_for(Key key) {
    const uint64_t hash = (key.address + (key.module_and_use << 24)) * 0x9e3779b97f4a7c15;
    for (size_t index = hash >> 32;; ++index) {
      Entry& entry = entries_[index & (entries_.size() - 1)];
      if (entry.key == key || entry.key.module_and_use == 0) return entry;
    }
  }
  const Rule& compile(Binary& binary, Key key, RuleUse use);

  std::vector<Entry> entries_{256};  // Open addressing; a power of two, at most half full.
  size_t used_ = 0;
  std::deque<CfiRow> rows_;
  std::array<Rule, 2> generated_code_ = {Rule{},
                                         Rule{.follows_call = true, .is_return_site = true}};
};

}  // namespace sprof
