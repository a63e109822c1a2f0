#include "load/diff_loader.hpp"

#include "base/error.hpp"
#include "formats/folded.hpp"

namespace sprof {

std::pair<Profile, Profile> load_diff_sides(ProfileLoader& loader,
                                            const std::vector<std::string>& paths,
                                            double folded_rate) {
  if (paths.size() == 2) return {loader.load_sum({paths[0]}), loader.load_sum({paths[1]})};
  try {
    const std::string text = paths.size() == 1 ? read_profile_bytes(paths[0]) : "";
    if (has_two_folded_weights(text)) {
      return {read_folded(text, folded_rate, "before"), read_folded(text, folded_rate, "after")};
    }
  } catch (const Error& error) {
    throw Error("cannot read {}: {}", paths[0], error.what());
  }
  throw UsageError("diff compares two profiles, not {}: sprof diff BEFORE AFTER", paths.size());
}

}  // namespace sprof
