#pragma once

#include <optional>

#include "runtimes/python/layout.hpp"
#include "symbols/binary.hpp"

namespace sprof {

// CPython, as a program or a library holds it.
struct PythonInterpreter {
  PythonLayout layout;
  ElfAddress runtime;  // _PyRuntime.
  ElfRange evaluator;  // _PyEval_EvalFrameDefault; empty if it is not exported.
};

// Nothing if the file holds no interpreter; a failure if it holds one that we cannot read.
std::optional<Result<PythonInterpreter>> find_python_interpreter(const Binary& binary);

// Whether it holds an interpreter that we can read, or links a library with the name of one.
bool is_python_program(const Binary& program);

}  // namespace sprof
