#pragma once

namespace sprof {

// The label of a process's place in an MPI job.
constexpr const char* kRankLabel = "rank";

}  // namespace sprof
