#pragma once

#include <string>
#include <string_view>
#include <vector>

// Rust's two manglings, once demangled, spell one function differently. These bring both to one
// form: "geo::Grid<u32>::scale<f32>", "<geo::Grid<u32> as geo::Area>::area::{closure#0}".
namespace sprof::rust {

bool is_symbol(std::string_view symbol);
bool is_legacy_symbol(std::string_view symbol);  // Those lack the type arguments.
bool is_demangled(std::string_view name);        // Where another tool's file has no symbol.

// Decodes what demanglers leave of the legacy mangling, as in "gr$uf6$$udf$e" and "fn() .> T".
std::string unescaped(std::string_view name);

std::string source_name(std::string_view demangled);

// Completes a legacy name from the debug data: from the function's name there, "scale<u32, f32>",
// and the names of its type parameters.
std::string with_type_arguments(std::string_view demangled, std::string_view debug_name,
                                const std::vector<std::string>& parameters);

// These take a source name, and give "geo::sum<Vec<String>>" and "geo::sum".
std::string with_short_arguments(std::string_view name);
std::string without_arguments(std::string_view name);

std::string without_turbofish(std::string_view name);  // "f<T>" for "f::<T>".

}  // namespace sprof::rust
