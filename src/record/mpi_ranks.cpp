#include "record/mpi_ranks.hpp"

#include <cstring>

#include "os/procfs.hpp"
#include "profile/ranks.hpp"

namespace sprof {

std::optional<Labels> read_rank_label(pid_t tid) {
  const std::string environment = read_file(proc_path(tid, "environ")).value_or("");
  if (environment.empty()) return std::nullopt;
  const auto digits_in = [&](std::string_view variable) -> std::string {
    const char* value = variable_in(environment, variable);
    return value != nullptr && value[std::strspn(value, "0123456789")] == '\0' ? value : "";
  };
  std::string rank;
  for (const char* variable : {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK"}) {
    if (rank.empty()) rank = digits_in(variable);
  }
  // Slurm also sets this for a batch script, which is no task of a step.
  if (rank.empty() && !digits_in("SLURM_STEP_ID").empty()) rank = digits_in("SLURM_PROCID");
  return rank.empty() ? Labels() : Labels{{kRankLabel, rank}};
}

void settle_rank_labels(Profile& profile) {
  std::optional<std::string> shared;
  bool is_shared = true;
  for (const ProfiledThread& thread : profile.threads) {
    if (thread.stands_for_all()) continue;
    const auto rank = thread.labels.find(kRankLabel);
    is_shared &= rank != thread.labels.end() && rank->second == shared.value_or(rank->second);
    if (is_shared) shared = rank->second;
  }
  if (is_shared && shared) profile.recording.labels.try_emplace(kRankLabel, *shared);
  if (!profile.recording.labels.contains(kRankLabel)) return;
  for (ProfiledThread& thread : profile.threads) thread.labels.erase(kRankLabel);
}

}  // namespace sprof
