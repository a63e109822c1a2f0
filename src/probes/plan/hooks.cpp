#include "probes/plan/hooks.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace sprof {
namespace {

bool is_language_runtime(const Binary& binary) {
  const std::string_view name =
      binary.soname().empty() ? file_name(binary.path()) : binary.soname();
  const auto prefixes = {"ld-", "ld.", "libc.", "libc-", "libpthread", "libstdc++", "libc++abi"};
  return std::any_of(prefixes.begin(), prefixes.end(),
                     [&](const char* prefix) { return name.starts_with(prefix); });
}

}  // namespace

std::map<ElfAddress, Hook> hooks_of(Binary& binary, bool has_timing) {
  std::map<ElfAddress, Hook> hooks;
  if (!binary.is_program() && !binary.is_loader() && !is_language_runtime(binary)) return hooks;
  const auto add = [&](const char* name, Hook hook) {
    if (const auto address = binary.find_symbol(name)) hooks.emplace(*address, hook);
  };
  add("_dl_debug_state", Hook::Loader);
  add("sigaction", Hook::Sigaction);
  // A program's own function of such a name may be anything, unless it has the C library in it.
  if (!binary.is_program() || binary.needed_libraries().empty()) {
    for (const char* name : {"fork", "_Fork"}) add(name, Hook::Fork);
    add("prctl", Hook::Prctl);
    for (const char* name :
         {"setuid", "setreuid", "setresuid", "setgid", "setregid", "setresgid"}) {
      add(name, Hook::SetIdentity);
    }
    add("mlockall", Hook::LockMemory);
    add("madvise", Hook::Madvise);
    add("_exit", Hook::Exit);
  }
  if (!has_timing) return hooks;
  // These tell when frames are abandoned, which the next entry or exit would show only later.
  add("__cxa_begin_catch", Hook::Catch);
  if (binary.find_symbol("gnu_get_libc_version") || binary.find_symbol("__libc_setup_tls")) {
    for (const char* name : {"longjmp", "_longjmp", "siglongjmp", "__longjmp_chk"}) {
      add(name, Hook::LongJump);
    }
  }
  return hooks;
}

}  // namespace sprof
