#pragma once

#include <cstdlib>

#include "formats/folded.hpp"
#include "formats/gzip.hpp"
#include "formats/pprof/pprof.hpp"
#include "profile/limits.hpp"
#include "profile/totals.hpp"

namespace sprof {

// An imported profile must make a pprof file that reads back with the same total. pprof_fuzzer
// takes such files through the views.
inline void survive_export(const Profile& profile) noexcept {
  write_folded(CallGraph(profile));
  const Profile copy = read_pprof(gunzip(write_pprof(profile), kMaxFileBytes));
  if (totals_of(copy).weight() != totals_of(profile).weight()) std::abort();
}

}  // namespace sprof
