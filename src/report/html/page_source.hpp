#pragma once

#include "report/html/page_samples.hpp"
#include "report/source.hpp"

namespace sprof {

// Excerpts of the source of the functions that weigh most, in any of the measures or in calls.
Json source_json(const CallGraph& graph, const PageFrames& frames, const PageSamples& samples,
                 SourceFiles& sources);

}  // namespace sprof
