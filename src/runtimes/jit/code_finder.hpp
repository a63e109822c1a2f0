#pragma once

#include "runtimes/jit/code_index.hpp"
#include "runtimes/jit/jit_process.hpp"

namespace sprof {

// Says what code a process had at some given addresses, from its dump, its map and its parents'.
class CodeFinder {
 public:
  struct Finding {
    const std::string* name = nullptr;
    JitLine line;
    bool is_listed_later = false;  // Whatever was there before is not known.
    bool is_guess = false;         // The times do not tell it from other code at that address.
  };

  CodeFinder(JitProcess& process, const std::vector<RuntimeAddress>& sorted_addresses);

  Finding find(RuntimeAddress address, Moment& moment) const;

 private:
  struct Source {
    CodeIndex index;
    bool is_map;
    std::optional<Instant> fork;  // For a parent's: later entries are not the child's.
  };

  std::vector<Source> sources_;  // The best first.
};

}  // namespace sprof
