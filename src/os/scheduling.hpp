#pragma once

namespace sprof {

// For the tracer's thread: a stopped target waits as long as we do, and a late tick is a bias.
void ask_for_prompt_wakeups();

}  // namespace sprof
