#pragma once

#include <sys/types.h>

#include <string_view>

#include "arch/x86/abi.hpp"

// Without CAP_SYS_ADMIN a filter cannot be read, and one wrong call can be fatal under it. The only
// filters that we can know anything about are those that we run under ourselves.
namespace sprof {

// Whether the process got its first filters where we got all of ours: from an ancestor that we have
// in common, or from the runtime of the container that we are both in.
bool began_with_our_filters(pid_t pid);

// Reads the filters of a thread that we hold stopped, which takes CAP_SYS_ADMIN. False if that
// fails, or if the answer would depend on the call's arguments.
bool filters_of_tracee_allow(pid_t tid, Abi abi, std::string_view call);

// What our own filters do about a call. It is tried once, in a child.
enum class SeccompResult { Allows, Refuses, Kills };
SeccompResult result_of_our_filters(Abi abi, std::string_view call);

}  // namespace sprof
