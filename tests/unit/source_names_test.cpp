#include "languages/fortran.hpp"
#include "languages/openmp.hpp"
#include "languages/rust.hpp"
#include "languages/source_name.hpp"
#include "profile/compare/matching.hpp"
#include "symbols/names.hpp"
#include "tests/unit/catch2.hpp"

namespace sprof {
namespace {

std::string as_written(const std::string& symbol) {
  return SourceName::of(readable_name(symbol), symbol).text;
}

TEST_CASE("gfortran's symbols give module and procedure") {
  CHECK(as_written("__kernels_MOD_relax") == "kernels::relax");
  CHECK(as_written("__kernels_MOD_relax.constprop.0") == "kernels::relax");
  CHECK(as_written("__kernels.smoothing_MOD_helper") == "kernels::smoothing::helper");
  CHECK(fortran::scope_name("master.0.solve") == "solve (all entries)");
  CHECK(fortran::undecorated("damp.12") == "damp");
  CHECK(fortran::undecorated("step_2_") == "step_2");
  for (const char* plain : {"step_2", "12", ""}) CHECK(fortran::undecorated(plain) == plain);
  for (const char* other : {"dgemm_", "__MOD_x", "___MOD_x", "__x_MOD_", "__KEY_MOD_SHIFT", ""}) {
    CHECK(as_written(other) == other);
  }
}

TEST_CASE("an OpenMP region is named after its function") {
  CHECK(as_written("solve._omp_fn.12") == "solve (OpenMP region 12)");
  CHECK(as_written("_Z5solvei._omp_fn.0") == "solve(int) (OpenMP region 0)");
  CHECK(as_written("__kernels_MOD_sweep._omp_fn.1.cold") == "kernels::sweep (OpenMP region 1)");
  for (const char* other : {"._omp_fn.0", "f._omp_fn.", "f._omp_fn.x", "0", ")", ""}) {
    CHECK(!openmp::region_named(other));
  }
}

TEST_CASE("Rust's two manglings give one name") {
  CHECK(as_written("_ZN3geo4Grid3new17h0123456789abcdefE") == "geo::Grid::new");
  CHECK(as_written("_RNvMCs1234_3geoNtB2_4Grid3new") == "geo::Grid::new");
  CHECK(as_written("_RINvCs1234_3geo3sumhEB2_") == "geo::sum<u8>");
  CHECK(as_written("_ZN3geo15gr$uf6$$udf$e_217h0123456789abcdefE") == "geo::größe_2");
  CHECK(rust::source_name("a::<impl b::Area for a::Grid>::area") == "<a::Grid as b::Area>::area");
  CHECK(rust::source_name("core::slice::<impl [T]>::len") == "<[T]>::len");
  CHECK(rust::source_name("a::f::{{closure}}::h0123456789abcdef") == "a::f::{closure}");
  CHECK(rust::source_name("drop<fn(u8,u8) .> u8>") == "drop<fn(u8, u8) -> u8>");
  CHECK(rust::source_name("_$LT$a..B$u20$as$u20$c..D$GT$::f") == "<a::B as c::D>::f");
}

TEST_CASE("debug data completes a legacy Rust name") {
  using rust::with_type_arguments;
  CHECK(with_type_arguments("geo::Grid<T>::scale", "scale<u32, f32>", {"T", "U"}) ==
        "geo::Grid<u32>::scale<f32>");
  CHECK(with_type_arguments("geo::Area::twice", "twice<geo::Dot>", {"Self"}) ==
        "<geo::Dot as geo::Area>::twice");
  CHECK(with_type_arguments("geo::f::{{closure}}", "{closure#1}<u8>", {"T"}) ==
        "geo::f<u8>::{closure#1}");
  CHECK(with_type_arguments("geo::Row<T>::f", "f<3, (u8, i8)>", {"T"}) ==
        "geo::Row<(u8, i8)>::f<3>");
  CHECK(with_type_arguments("T::T<T>::T", "T<u8>", {"T"}) == "T::T<u8>::T");
}

TEST_CASE("malformed Rust names lose no text") {
  for (const char* name : {"", "$", "$$", "$u$", "$ud800$", "$u110000$", "$uffffffffff$", "<", ">",
                           "::", "<>", "a<b", "a>::b", "{", "<impl "}) {
    CHECK(rust::source_name(name) == name);
    CHECK(rust::with_short_arguments(name) == name);
    CHECK(rust::with_type_arguments(name, "f", {"T"}) == name);
  }
}

TEST_CASE("a source name matches the ways in which it may be written") {
  const SourceName procedure{"kernels::sweep::damp", Language::Fortran};
  for (const char* glob : {"Kernels::SWEEP::damp", "sweep::damp", "damp", "kernels::*"}) {
    CHECK(procedure.matches(glob));
  }
  for (const char* glob : {"kernels", "sweep", "amp"}) CHECK(!procedure.matches(glob));

  const SourceName generic{"geo::sum<alloc::vec::Vec<[u8; 3]>>", Language::Rust};
  for (const char* glob : {"geo::sum", "geo::sum<Vec<[u8; 3]>>", "geo::sum::<Vec<*"}) {
    CHECK(generic.matches(glob));
  }
  for (const char* glob : {"sum", "geo::sum<u8>", "Geo::sum"}) CHECK(!generic.matches(glob));
}

// Functions that were all inlined. Older files have no source names.
Profile with_inlined(const std::string& name, const std::string& symbol,
                     const std::vector<std::string>& source_names) {
  Profile profile;
  for (const std::string& source_name : source_names) {
    profile.functions.push_back({.name = name, .system_name = symbol, .source_name = source_name});
  }
  return profile;
}

std::vector<std::string> names_in_diff(const Profile& before, const Profile& after) {
  std::vector<std::string> names;
  for (const auto& function : FunctionMatching(CallGraph(before), CallGraph(after)).functions) {
    names.push_back(function.name);
  }
  return names;
}

TEST_CASE("a diff with an older file takes the name that fits both") {
  using Names = std::vector<std::string>;
  const Profile old_fortran = with_inlined("init", "init", {""});
  const Profile two_modules = with_inlined("init", "init", {"a::init", "b::init"});
  CHECK(names_in_diff(old_fortran, with_inlined("init", "init", {"a::init"})) == Names{"a::init"});
  CHECK(names_in_diff(two_modules, old_fortran) == Names{"init"});
  CHECK(names_in_diff(two_modules, two_modules) == Names{"a::init", "b::init"});

  const std::string symbol = "_ZN3geo3sum17h0123456789abcdefE";
  const Profile instance = with_inlined("geo::sum", symbol, {"geo::sum<u8>"});
  CHECK(names_in_diff(instance, with_inlined("geo::sum", symbol, {""})) == Names{"geo::sum"});
  CHECK(names_in_diff(instance, with_inlined("geo::sum", symbol, {"geo::sum<i8>"})).size() == 2);
}

}  // namespace
}  // namespace sprof
