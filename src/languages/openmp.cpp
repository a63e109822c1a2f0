#include "languages/openmp.hpp"

#include <array>

namespace sprof::openmp {
namespace {

struct Form {
  std::string_view before_number;
  std::string_view after_number;
};

constexpr Form kShownForm = {" (OpenMP region ", ")"};
constexpr std::array<Form, 3> kForms = {
    {{" [clone ._omp_fn.", "]"}, {"._omp_fn.", ""}, kShownForm}};

}  // namespace

std::string Region::name_under(std::string_view function_name) const {
  std::string name(function_name);
  return name.append(kShownForm.before_number).append(number).append(kShownForm.after_number);
}

std::optional<Region> region_named(std::string_view name) {
  for (const auto& [before, after] : kForms) {
    if (!name.ends_with(after)) continue;
    const std::string_view numbered = name.substr(0, name.size() - after.size());
    const std::string_view rest = numbered.substr(0, numbered.find_last_not_of("0123456789") + 1);
    if (rest.size() < numbered.size() && rest.size() > before.size() && rest.ends_with(before)) {
      return Region{rest.substr(0, rest.size() - before.size()), numbered.substr(rest.size())};
    }
  }
  return std::nullopt;
}

}  // namespace sprof::openmp
