#pragma once

#include "tracer/transparency/blocking_call.hpp"

namespace sprof {

// For a call that moved fewer bytes than it would have undisturbed: the call that moves more.
// Of a vector that is one element at a time, since the program's own array must stay as it is.
std::optional<BlockingCall> find_unfinished_transfer(const Thread& thread,
                                                     const Registers& registers,
                                                     const DecodedCall& call, FileInquiry& inquiry);

}  // namespace sprof
