#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "profile/coverage/coverage.hpp"
#include "record/instrument.hpp"

namespace sprof {

class ProbeEngine;

struct CoverageRequest {
  bool with_counts = false;
  std::vector<std::string> include;  // Globs on source paths.
  std::vector<std::string> exclude;
  std::vector<std::string> libraries;  // Globs on the names of system libraries to cover too.

  // Makes the files hold `now` in place of `written`, updates that, and returns warnings.
  std::function<std::vector<std::string>(const Coverage& now, Coverage& written,
                                         const CoverageCaveats&)>
      save;
  // Writes a copy elsewhere after `save` has failed, and returns its path; empty if that fails too.
  std::function<std::string(const Coverage&, const CoverageCaveats&)> rescue;
  // The recording's notes so far, of which those about losses become caveats. May be empty.
  std::function<std::vector<std::string>()> notes;
  std::string destination;  // For messages.
};

std::unique_ptr<Instrument> make_coverage_instrument(CoverageRequest request,
                                                     std::shared_ptr<ProbeEngine> engine);

}  // namespace sprof
