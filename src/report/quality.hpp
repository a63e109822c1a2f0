#pragma once

#include <string>
#include <vector>

#include "profile/call_graph.hpp"

// What a profile is and how far it can be trusted, in the same words for every view.
namespace sprof {

// "2.013s of CPU time sampled (the kernel counted 2.020s)", "100.0% whole stacks", and so on.
std::vector<std::string> quality_figures(const CallGraph& graph);

// The recording's own notes: each once, and first those that say that it is incomplete.
std::vector<std::string> recorded_notes(const Recording& recording);

// The same, and whatever else its figures call for.
std::vector<std::string> quality_notes(const CallGraph& graph);

bool says_incomplete(std::string_view note);
std::string note_line(const std::string& note);  // "note: ..." or "incomplete: ...".

// The command, with the recording's labels.
std::string profile_title(const Recording& recording);

// How much there is of the shown measure: "1.2MiB of alloc_space".
std::string amount_figure(const CallGraph& graph);

}  // namespace sprof
