#pragma once

#include "report/html/page_frames.hpp"

namespace sprof {

// Adds a run's counted and timed calls to its part of a page.
void write_page_calls(Json& json, const PageRun& run, PageFrames& frames);

}  // namespace sprof
