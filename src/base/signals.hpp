#pragma once

#include <csignal>
#include <initializer_list>

namespace sprof {

inline sigset_t signal_set(std::initializer_list<int> signals) {
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : signals) sigaddset(&set, signal);
  return set;
}

// For the calling thread. `how` is SIG_BLOCK or SIG_UNBLOCK.
inline void mask_signals(int how, std::initializer_list<int> signals) {
  const sigset_t set = signal_set(signals);
  pthread_sigmask(how, &set, nullptr);
}

}  // namespace sprof
