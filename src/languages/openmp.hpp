#pragma once

#include <optional>
#include <string>
#include <string_view>

// gcc moves the body of each parallel region or task into a function of its own.
namespace sprof::openmp {

struct Region {
  std::string_view function;
  std::string_view number;

  std::string name_under(std::string_view function_name) const;  // "f (OpenMP region 0)".
};

// Takes "f._omp_fn.0", the demangled "f(int) [clone ._omp_fn.0]", and what name_under() gives.
std::optional<Region> region_named(std::string_view name);

}  // namespace sprof::openmp
