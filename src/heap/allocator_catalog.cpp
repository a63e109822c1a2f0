#include "heap/allocator_catalog.hpp"

#include <algorithm>
#include <set>
#include <string_view>
#include <unordered_map>

#include "base/unicode.hpp"
#include "probes/plan/function_decoder.hpp"
#include "probes/runtime/probe_catalog.hpp"
#include "symbols/elf_symbols.hpp"

namespace sprof {
namespace {

using CallsByName = std::unordered_map<std::string_view, AllocatorCall>;

// What allocators put before the standard names. The C library's come with none.
constexpr std::string_view kPrefixes[] = {"__libc_", "je_", "_rjem_", "tc_", "mi_", ""};

bool starts_with_any(std::string_view name, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(prefixes, [&](auto prefix) { return name.starts_with(prefix); });
}

std::string_view prefix_of(std::string_view name) {
  return *std::ranges::find_if(kPrefixes, [&](auto prefix) { return name.starts_with(prefix); });
}

CallsByName calls_by_name(
    std::initializer_list<std::pair<AllocatorCall, std::vector<std::string_view>>> rows) {
  CallsByName calls;
  for (const auto& [call, names] : rows) {
    for (const std::string_view name : names) calls.emplace(name, call);
  }
  return calls;
}

std::optional<AllocatorCall> c_call_named(std::string_view name) {
  using enum AllocatorCall;
  static const CallsByName standard = calls_by_name({
      {Malloc, {"malloc", "valloc", "pvalloc", "mallocx"}},
      {Calloc, {"calloc"}},
      {Memalign, {"memalign", "aligned_alloc"}},
      {PosixMemalign, {"posix_memalign"}},
      {Realloc, {"realloc", "rallocx"}},
      {ReallocArray, {"reallocarray"}},
      {Free, {"free", "cfree", "free_sized", "free_aligned_sized", "dallocx", "sdallocx"}},
  });
  static const CallsByName own = calls_by_name({
      {Malloc,
       {"tc_malloc_skip_new_handler", "mi_malloc_small", "mi_zalloc", "mi_zalloc_small",
        "mi_malloc_aligned", "mi_malloc_aligned_at", "mi_zalloc_aligned", "mi_zalloc_aligned_at"}},
      {Calloc, {"mi_mallocn", "mi_calloc_aligned", "mi_calloc_aligned_at"}},
      {Realloc,
       {"mi_reallocf", "mi_rezalloc", "mi_realloc_aligned", "mi_realloc_aligned_at",
        "mi_rezalloc_aligned", "mi_rezalloc_aligned_at"}},
      {ReallocArray,
       {"mi_reallocn", "mi_recalloc", "mi_recalloc_aligned", "mi_recalloc_aligned_at"}},
      {Free, {"mi_free_size", "mi_free_aligned", "mi_free_size_aligned"}},
      {Mmap, {"mmap", "mmap64"}},
      {Munmap, {"munmap"}},
      {Mremap, {"mremap"}},
  });
  if (const auto found = own.find(name); found != own.end()) return found->second;
  const auto found = standard.find(name.substr(prefix_of(name).size()));
  return found != standard.end() ? std::optional(found->second) : std::nullopt;
}

// The global operators in all their forms, but not those of placement, which allocate nothing.
std::optional<AllocatorCall> cpp_call_named(std::string_view name) {
  using enum AllocatorCall;
  static const CallsByName own = calls_by_name({
      {Malloc, {"mi_new", "mi_new_nothrow", "mi_new_aligned", "mi_new_aligned_nothrow"}},
      {Calloc, {"mi_new_n"}},
      {Realloc, {"mi_new_realloc"}},
      {ReallocArray, {"mi_new_reallocn"}},
  });
  if (const auto found = own.find(name); found != own.end()) return found->second;
  const bool is_new = starts_with_any(name, {"_Znwm", "_Znam", "_Znwj", "_Znaj"});
  if (!is_new && !starts_with_any(name, {"_ZdlPv", "_ZdaPv"})) return std::nullopt;
  std::string_view rest = name.substr(is_new ? 5 : 6);
  for (const std::string_view parameter : {"m", "j", "St11align_val_t", "RKSt9nothrow_t"}) {
    if (rest.starts_with(parameter)) rest.remove_prefix(parameter.size());
  }
  return rest.empty() ? std::optional(is_new ? Malloc : Free) : std::nullopt;
}

// Newer compilers mangle these, so the name may stand anywhere in the symbol.
bool is_rust_shim(std::string_view name) {
  if (!starts_with_any(name, {"__r", "_R"})) return false;
  const auto parts = {"__rust_alloc", "__rust_realloc", "__rdl_", "__rg_"};
  return std::ranges::any_of(parts, [&](auto part) { return name.find(part) != name.npos; });
}

// Which allocators a module has. Others' functions may begin with "mi_" or "je_" too.
struct Families {
  explicit Families(const std::vector<ElfSymbol>& symbols) {
    std::set<std::string_view> names;
    for (const ElfSymbol& symbol : symbols) {
      if (c_call_named(symbol.name)) names.insert(symbol.name);
    }
    for (const std::string_view prefix : kPrefixes) {
      const auto has = [&](const char* name) { return names.contains(std::string(prefix) + name); };
      // A static program that never frees is linked without the C library's free.
      if (has("malloc") && (has("free") || prefix == "__libc_")) prefixes.insert(prefix);
      has_jemalloc |= has("mallocx");
    }
    if (prefixes.contains("__libc_")) prefixes.insert("");
  }

  // The C++ library's operators only call malloc and free, and need no probes.
  bool has_own_operators() const {
    return has_jemalloc || prefixes.contains("tc_") || prefixes.contains("mi_");
  }

  bool has_internal(std::string_view name) const {
    return (has_jemalloc && starts_with_any(name, {"je_", "_rjem_"})) ||
           (prefixes.contains("mi_") && starts_with_any(name, {"mi_", "_mi_"})) ||
           (prefixes.contains("tc_") &&
            (name.find("tcmalloc") != name.npos || name.find("TCMalloc") != name.npos ||
             name.find("SysAllocator") != name.npos)) ||
           (prefixes.contains("__libc_") &&
            starts_with_any(name, {"_mid_memalign", "sysmalloc", "alloc_new_heap", "__libc_malloc",
                                   "__malloc_alloc_meta", "__simple_malloc", "__pthread_create"}));
  }

  std::set<std::string_view> prefixes;
  bool has_jemalloc = false;
};

// A stripped helper that an entry point jumps to takes its place on the stack, and so cannot be
// told by its caller. glibc's memalign does that, and the helper may call malloc.
std::vector<ElfRange> unnamed_tail_callees(Binary& binary, ElfRange entry_point) {
  std::vector<ElfRange> callees;
  for (const Step& step : decode_function(binary, entry_point, entry_point.end).steps) {
    if (!step.is_direct_jump() || entry_point.contains(step.target)) continue;
    const FunctionSymbol* callee = binary.function_at(step.target);
    if (callee != nullptr && callee->is_unnamed) callees.push_back(callee->range);
  }
  return callees;
}

}  // namespace

AllocatorCode AllocatorCode::find_in(Binary& binary) {
  std::vector<ElfSymbol> symbols = binary.symbols();
  std::erase_if(symbols, [](const ElfSymbol& s) { return !s.is_defined || s.type != STT_FUNC; });
  const auto starts_main = [](const ElfSymbol& s) { return s.name == "__libc_start_main"; };
  AllocatorCode code{
      .is_c_library = !binary.is_program() && std::ranges::any_of(symbols, starts_main),
      .is_nothing_else =
          starts_with_any(binary.soname(), {"libjemalloc", "libtcmalloc", "libmimalloc"})};
  // glibc's loader has a small allocator for itself. musl's is the C library too.
  if (binary.is_loader() && !code.is_c_library) return code;

  const Families families(symbols);
  for (const ElfSymbol& symbol : symbols) {
    const ElfRange range{symbol.address, symbol.address + symbol.size};
    const auto c_call = c_call_named(symbol.name);
    if (c_call && families.prefixes.contains(prefix_of(symbol.name))) {
      code.entry_points.emplace(symbol.address, *c_call);
      code.functions.push_back({range, Role::EntryPoint});
      for (const ElfRange helper : unnamed_tail_callees(binary, range)) {
        code.functions.push_back({helper, Role::Internal});
      }
    } else if (const auto cpp_call = cpp_call_named(symbol.name)) {
      if (families.has_own_operators()) code.entry_points.emplace(symbol.address, *cpp_call);
      code.functions.push_back({range, Role::Wrapper});
    } else if (is_rust_shim(symbol.name)) {
      code.functions.push_back({range, Role::Wrapper});
    } else if (families.has_internal(symbol.name)) {
      code.functions.push_back({range, Role::Internal});
    }
  }
  // Of aliases the last is found, and that must be the one with the most cautious role.
  std::ranges::sort(code.functions, {},
                    [](const Function& f) { return std::pair(f.range.start, f.role); });
  return code;
}

const AllocatorCode::Function* AllocatorCode::function_at(ElfAddress address) const {
  const auto after = std::ranges::partition_point(
      functions, [&](const Function& function) { return function.range.start <= address; });
  const bool is_inside = after != functions.begin() && std::prev(after)->range.contains(address);
  return is_inside ? &*std::prev(after) : nullptr;
}

const AllocatorCode& AllocatorCatalog::add(ModuleId module, Binary& binary) {
  const AllocatorCode* known = find(module);
  return known != nullptr ? *known : modules_[module] = AllocatorCode::find_in(binary);
}

Result<> AllocatorCatalog::check(Binary& program, const CodeMap* running) {
  if (program.is_go()) {
    return Failure("it is a Go program, which has its own allocator; use Go's runtime/pprof");
  }
  const bool is_static = program.needed_libraries().empty();
  bool has_allocator = false;
  if (running == nullptr) {
    has_allocator = !is_static || !AllocatorCode::find_in(program).entry_points.empty();
    if (has_allocator && is_static) return can_move_code(program);
  } else {
    for (const CodeMapping& each : running->mappings()) {
      if (!each.binary || add(each.module, *each.binary).entry_points.empty()) continue;
      if (const Result<> movable = can_move_code(*each.binary); !movable) {
        return movable.failure().with_context("cannot probe " + displayable(each.binary->path()));
      }
      has_allocator = true;
    }
  }
  if (has_allocator) return {};
  if (is_static && !program.has_symbol_table()) {
    return Failure(
        "it is statically linked and stripped, so its allocator cannot be found; keep its symbols, "
        "or install its debug file");
  }
  return Failure(
      "it has no allocator that sprof knows: glibc's, musl's, jemalloc, tcmalloc or mimalloc");
}

const AllocatorCode* AllocatorCatalog::find(ModuleId module) const {
  const auto found = modules_.find(module);
  return found != modules_.end() ? &found->second : nullptr;
}

const AllocatorCode::Function* AllocatorCatalog::function_of(const Frame& frame) const {
  const AllocatorCode* code = find(frame.module);
  return code != nullptr ? code->function_at(frame.lookup_address()) : nullptr;
}

bool AllocatorCatalog::is_own(const Frame& frame) const {
  const AllocatorCode* code = find(frame.module);
  return code != nullptr && (code->is_nothing_else || function_of(frame) != nullptr);
}

size_t AllocatorCatalog::count_own_frames(std::span<const Frame> frames) const {
  // A stripped library's helper has no name, but the entry point that called it has.
  const auto is_helper = [&](size_t depth) {
    const AllocatorCode::Function* caller = function_of(frames[depth + 1]);
    return caller != nullptr && caller->role == AllocatorCode::Role::EntryPoint &&
           frames[depth].module == frames[depth + 1].module;
  };
  size_t depth = 0;
  while (depth + 1 < frames.size() && (is_own(frames[depth]) || is_helper(depth))) ++depth;
  return depth;
}

bool AllocatorCatalog::maps_for_itself(std::span<const Frame> frames) const {
  const AllocatorCode* caller = find(frames.front().module);
  return (caller != nullptr && caller->is_c_library) ||
         std::ranges::any_of(frames, [&](const Frame& frame) { return is_own(frame); });
}

}  // namespace sprof
