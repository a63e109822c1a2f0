#pragma once

#include <string>
#include <string_view>

#include "formats/detect.hpp"

// perf.data changes with perf, and needs its build-id cache for names. So the installed perf reads
// it.
namespace sprof {

bool is_perf_data(std::string_view bytes);

// A regular file, or the directory that `perf record --threads` writes. Reads just its start.
bool is_perf_data_file(const std::string& path);

Profile read_perf_data_file(const std::string& path, const ReadOptions& options);
Profile read_perf_data(std::string_view bytes, const ReadOptions& options);

}  // namespace sprof
