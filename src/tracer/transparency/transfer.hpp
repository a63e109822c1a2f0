#pragma once

#include "tracer/transparency/blocking_call.hpp"

namespace sprof {

// For a call that moved fewer bytes than it would have undisturbed: the call that moves more.
// Of a vector that is one element at a time, since the program's own array must stay as it is.
std::optional<BlockingCall> find_unfinished_transfer(const Thread& thread,
                                                     const Registers& registers,
                                                     const DecodedCall& call, FileInquiry& inquiry);

// Of the file that this call reads or writes. Empty for other calls, and where /proc is closed.
std::optional<ino_t> inode_in_transfer(const Thread& thread, const Registers& registers);

}  // namespace sprof
