#pragma once

// What the client and the engines must agree on about a script that was written for Slurm.

#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <vector>

namespace bursar {

// The client answers to each. Those that it does not play refuse by name, so a real Slurm is never reached by accident.
inline constexpr auto kSlurmCommands =
    std::to_array<std::string_view>({"srun", "scontrol", "sbatch", "salloc", "sattach", "sbcast", "scancel", "squeue",
                                     "sinfo", "sacct", "sacctmgr", "sstat", "sprio", "sshare", "sreport"});

// Set by the client where the script cannot show it: for `sbatch`, and for a command such as `bash job.sh`.
inline constexpr std::string_view kFromSbatchVariable = "BURSAR_SBATCH";

// A job with an image gets only the variables that it names. The submitter's are for the runtime, under this prefix.
inline constexpr std::string_view kHostVariablePrefix = "BURSAR_HOST_";

// What a run tells the srun and scontrol inside it.
inline constexpr std::string_view kNodeGpusVariable = "BURSAR_NODE_GPUS";      // Each node's, between semicolons.
inline constexpr std::string_view kStepsFileVariable = "BURSAR_STEPS_FILE";    // Which its steps count and lock.
inline constexpr std::string_view kRequeueVariable = "BURSAR_REQUEUE_SOCKET";  // Unset if it may not be requeued.

// The words of a script's #! line, as the kernel takes them.
inline std::vector<std::string> interpreter_of(std::string_view script, std::string_view otherwise) {
  const auto without_blanks = [](std::string_view text) {
    text = text.substr(0, text.find_last_not_of(" \t\r") + 1);
    return text.substr(std::min(text.size(), text.find_first_not_of(" \t")));
  };
  const std::string_view line = script.starts_with("#!") ? without_blanks(script.substr(2, script.find('\n') - 2)) : "";
  if (line.empty()) return {std::string{otherwise}};
  const std::size_t blank = line.find_first_of(" \t");
  if (blank == std::string_view::npos) return {std::string{line}};
  return {std::string{line.substr(0, blank)}, std::string{without_blanks(line.substr(blank))}};
}

inline bool calls_srun(std::string_view script) {
  constexpr std::string_view kBefore = " \t\n;&|(`\"'=";
  constexpr std::string_view kCall = "srun ";
  for (std::size_t at = script.find(kCall); at != std::string_view::npos; at = script.find(kCall, at + 1)) {
    if (at == 0 || kBefore.contains(script[at - 1])) return true;
  }
  return false;
}

inline bool is_sbatch_script(std::string_view script) {
  return script.starts_with("#SBATCH") || script.contains("\n#SBATCH") || calls_srun(script);
}

// How many tasks go on each node: as evenly as they can, and the first nodes take what is over.
inline std::vector<int> tasks_on_nodes(int tasks, int nodes) {
  std::vector<int> counts(static_cast<std::size_t>(nodes), tasks / nodes);
  std::fill_n(counts.begin(), tasks % nodes, tasks / nodes + 1);
  return counts;
}

// As in SLURM_TASKS_PER_NODE: "3,2(x2)".
inline std::string counts_text(const std::vector<int>& counts) {
  std::string text;
  for (auto first = counts.begin(); first != counts.end();) {
    const auto last = std::find_if(first, counts.end(), [&](int count) { return count != *first; });
    text += (text.empty() ? "" : ",") + std::to_string(*first);
    if (last - first > 1) text += "(x" + std::to_string(last - first) + ')';
    first = last;
  }
  return text;
}

}  // namespace bursar
