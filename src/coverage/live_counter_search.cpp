#include <set>

#include "arch/x86/interpreter.hpp"
#include "base/error.hpp"
#include "coverage/live_counters.hpp"

namespace sprof {
namespace {

constexpr uint64_t kMostLiveItems = 10'000'000;

// Reads the fields of a C structure in the target, in order and aligned.
class TargetStruct {
 public:
  TargetStruct(const TargetMemory& memory, unsigned word_size, RuntimeAddress start)
      : memory_(memory), word_size_(word_size), next_(start) {}

  uint32_t number() { return static_cast<uint32_t>(field(4)); }
  RuntimeAddress pointer() { return RuntimeAddress(field(word_size_)); }
  RuntimeAddress position() const { return next_; }
  TargetStruct at(RuntimeAddress start) const { return {memory_, word_size_, start}; }
  void align() { next_.value = (next_.value + word_size_ - 1) / word_size_ * word_size_; }

 private:
  uint64_t field(unsigned size) {
    if (size == word_size_) align();
    const std::optional<uint64_t> value = memory_.read_word(next_, size);
    if (!value) throw Error("its counters are not laid out as expected");
    next_ = next_ + size;
    return *value;
  }

  const TargetMemory& memory_;
  unsigned word_size_;
  RuntimeAddress next_;
};

size_t checked_count(uint64_t count) {
  if (count > kMostLiveItems) throw Error("its counters are not laid out as expected");
  return count;
}

std::string data_file_path(const TargetMemory& memory, RuntimeAddress address) {
  std::string path = memory.read_path(address);
  if (path.empty()) throw Error("the name of one of its gcda files cannot be read");
  return path;
}

// The kinds of counter that a release of gcc has, from a version such as "B22*".
unsigned counter_kinds(uint32_t version) {
  const unsigned major = ((version >> 24) - 'A') * 10 + ((version >> 16) & 0xff) - '0';
  if (major == 12 || major == 13) return 8;
  if (major == 14) return 9;
  if (major == 15 || major == 16) return 10;
  throw Error("its gcov version, {:c}{:c}{:c}{:c}, is not one of gcc 12 to 16", char(version >> 24),
              char(version >> 16), char(version >> 8), char(version));
}

CountedObject::Function read_gcc_function(TargetStruct function, RuntimeAddress owner) {
  if (function.position().value == 0 || function.pointer() != owner) return {.is_present = false};
  CountedObject::Function result{function.number(), function.number(), function.number()};
  function.align();
  result.counters.resize(checked_count(function.number()));
  result.address = function.pointer();
  return result;
}

// libgcov's gcov_info. Returns the next one of its module.
RuntimeAddress read_gcc_object(const TargetMemory& memory, TargetStruct info,
                               CountedObject& object) {
  const RuntimeAddress self = info.position();
  object.version = info.number();
  const unsigned kinds = counter_kinds(object.version);
  const RuntimeAddress next = info.pointer();
  object.stamp = info.number();
  object.checksum = info.number();
  object.path = data_file_path(memory, info.pointer());
  for (unsigned kind = 0; kind < kinds; ++kind) {
    if ((info.pointer().value != 0) != (kind == 0)) {
      throw Error(
          "it counts more than arcs, as with -fprofile-generate, -fcondition-coverage or "
          "-fpath-coverage");
    }
  }
  const size_t count = checked_count(info.number());
  for (TargetStruct list = info.at(info.pointer()); object.functions.size() < count;) {
    object.functions.push_back(read_gcc_function(info.at(list.pointer()), self));
  }
  return next;
}

// Each module has a gcov_root; __gcov_master, which libraries export, chains them.
void add_gcc_objects(const CodeMapping& mapping, const TargetMemory& memory,
                     std::set<RuntimeAddress>& seen_roots, std::vector<CountedObject>& objects) {
  const TargetStruct reader(memory, mapping.binary->word_size(), {});
  std::vector<RuntimeAddress> roots;
  if (const auto master = mapping.binary->find_symbol("__gcov_master")) {
    TargetStruct fields = reader.at(mapping.bias.to_runtime(*master));
    counter_kinds(fields.number());
    roots.push_back(fields.pointer());
  }
  if (const auto root = mapping.binary->find_symbol("__gcov_root")) {
    roots.push_back(mapping.bias.to_runtime(*root));
  }
  for (RuntimeAddress root : roots) {
    while (root.value != 0 && seen_roots.insert(root).second) {
      TargetStruct fields = reader.at(root);
      for (RuntimeAddress info = fields.pointer(); info.value != 0; checked_count(objects.size())) {
        CountedObject& object = objects.emplace_back();
        object.run_flag = fields.position();
        object.run_flag_bit = 2;
        info = read_gcc_object(memory, reader.at(info), object);
      }
      constexpr uint32_t kDumpedBit = 1;
      if ((fields.number() & kDumpedBit) != 0) {
        throw Error("it has called __gcov_dump without __gcov_reset, so they would count twice");
      }
      root = fields.pointer();
    }
  }
}

// A static variable of llvm_gcda_summary_info. Its symbol depends on who compiled the runtime.
ElfAddress find_run_flag(Binary& binary) {
  constexpr int kMostStaticVariables = 16;
  auto flag = binary.find_symbol("llvm_gcda_summary_info.run_counted");
  for (int number = 0; !flag && number < kMostStaticVariables; ++number) {
    flag = binary.find_symbol(fmt::format("run_counted.{}", number));
  }
  if (!flag) throw Error("its coverage runtime is of a version of clang that is not known");
  return *flag;
}

// clang leaves no tables, only a function for each source file that hands its counters to the
// runtime. The arguments of those calls say everything.
void add_clang_objects(const CodeMapping& mapping, const TargetMemory& memory, ElfRange writer,
                       ElfAddress flag, std::vector<CountedObject>& objects) {
  Binary& binary = *mapping.binary;
  const RuntimeRange code{mapping.bias.to_runtime(writer.start),
                          mapping.bias.to_runtime(writer.end)};
  const auto source = [&](RuntimeAddress at, std::span<uint8_t> out) {
    return memory.read_some(at, out);
  };
  CountedObject* object = nullptr;
  for (const InterpretedCall& call :
       list_calls_of(abi_of_word_size(binary.word_size()), code, source)) {
    const FunctionSymbol* callee = binary.function_at(mapping.bias.to_elf(call.callee));
    const std::string name =
        callee != nullptr ? callee->name.substr(0, callee->name.find('@')) : "";
    const auto number = [&](size_t index) { return static_cast<uint32_t>(call.arguments[index]); };
    if (name == "llvm_gcda_start_file") {
      objects.push_back({data_file_path(memory, RuntimeAddress(call.arguments[0])),
                         number(1),
                         number(2),
                         0,
                         true,
                         {},
                         mapping.bias.to_runtime(flag),
                         1});
      object = &objects.back();
    } else if (name == "llvm_gcda_emit_function" && object != nullptr) {
      object->functions.push_back({number(0), number(1), number(2)});
    } else if (name == "llvm_gcda_emit_arcs" && object != nullptr && !object->functions.empty()) {
      object->functions.back().counters.resize(checked_count(number(0)));
      object->functions.back().address = RuntimeAddress(call.arguments[1]);
    } else if (name != "llvm_gcda_summary_info" && name != "llvm_gcda_end_file") {
      throw Error("its coverage code is of a version of clang that is not known");
    }
  }
}

}  // namespace

std::vector<CountedObject> find_counted_objects(const CodeMap& code, const TargetMemory& memory) {
  std::vector<CountedObject> objects;
  std::set<RuntimeAddress> seen_roots;
  for (const CodeMapping& mapping : code.mappings()) {
    if (!mapping.binary) continue;
    add_gcc_objects(mapping, memory, seen_roots, objects);
    std::optional<ElfAddress> flag;
    for (const FunctionSymbol& function : mapping.binary->functions()) {
      if (function.name.starts_with("__llvm_gcov_writeout") &&
          mapping.range.contains(mapping.bias.to_runtime(function.range.start))) {
        if (!flag) flag = find_run_flag(*mapping.binary);
        add_clang_objects(mapping, memory, function.range, *flag, objects);
      }
    }
  }
  return objects;
}

}  // namespace sprof
