#include "runtimes/python/interpreter.hpp"

#include <algorithm>
#include <charconv>

namespace sprof {
namespace {

// The 10 of "cpython-310" or "libpython3.10.so", given what comes before it.
std::optional<unsigned> number_after(std::string_view text, std::string_view prefix) {
  for (size_t at = text.find(prefix); at != text.npos; at = text.find(prefix, at + 1)) {
    const std::string_view rest = text.substr(at + prefix.size());
    unsigned number = 0;
    if (std::from_chars(rest.begin(), rest.end(), number).ec == std::errc()) return number;
  }
  return std::nullopt;
}

// Py_Version is from 3.11, and may not be exported. Every build has the tag of its .pyc files.
Result<PythonLayout> layout_by_version(const Binary& binary) {
  if (const auto version = binary.find_export("Py_Version")) {
    const std::span<const uint8_t> bytes = binary.bytes_at(version->start);
    if (bytes.size() >= 4) return layout_of_version(bytes[3], bytes[2]);
  }
  for (const Segment& segment : binary.segments()) {
    const std::span<const uint8_t> bytes = binary.bytes_at(segment.range.start);
    const std::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    if (const auto minor = number_after(text, "cpython-3")) return layout_of_version(3, *minor);
  }
  return Failure("its version is unknown, or older than 3");
}

Result<PythonInterpreter> describe_interpreter(const Binary& binary,
                                               std::optional<ElfRange> runtime,
                                               std::optional<ElfRange> evaluator) {
  if (binary.word_size() != 8) return Failure("it is a 32-bit build");
  if (binary.find_export("PyModule_Create2TraceRefs")) return Failure("it has Py_TRACE_REFS");
  const auto bytes = runtime ? binary.bytes_at(runtime->start) : std::span<const uint8_t>();
  const Result<PythonLayout> layout =
      has_offset_table(bytes) ? layout_from_offset_table(bytes) : layout_by_version(binary);
  if (!layout) return layout.failure();
  if (!runtime) return Failure("it hides _PyRuntime");
  return PythonInterpreter{*layout, runtime->start, evaluator.value_or(ElfRange())};
}

}  // namespace

std::optional<Result<PythonInterpreter>> find_python_interpreter(const Binary& binary) {
  // The section is for debuggers, and outlives stripping where the symbol is not exported.
  std::optional<ElfRange> runtime = binary.section_range(".PyRuntime");
  const std::optional<ElfRange> evaluator = binary.find_export("_PyEval_EvalFrameDefault");
  if (!runtime && !evaluator) return std::nullopt;
  if (const auto symbol = binary.find_export("_PyRuntime")) runtime = symbol;
  return describe_interpreter(binary, runtime, evaluator);
}

bool is_python_program(const Binary& program) {
  if (const auto interpreter = find_python_interpreter(program)) return !!*interpreter;
  return program.word_size() == 8 &&
         std::ranges::any_of(program.needed_libraries(), [](const std::string& name) {
           const auto minor = number_after(name, "libpython3.");
           return minor && is_known_python_version(*minor) && name.find("t.so") == name.npos;
         });
}

}  // namespace sprof
