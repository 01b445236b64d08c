#pragma once

// Slurm checks a site's limits only when a job would start, and by then bursar has stopped others for it. So bursar
// works them out beforehand, by the rules of Slurm's "Resource Limits", and holds the jobs that they forbid.

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "engine/slurm/partitions.hpp"
#include "engine/slurm/snapshot.hpp"

namespace bursar {

// A job, as limits count it.
struct JobSize {
  int nodes = 1;
  Resources each;
  bool fills_nodes = false;  // No like job could share them. Slurm counts a shared node once.
};

// What is left under each limit, at one snapshot.
class LimitLedger {
 public:
  LimitLedger(const SlurmSnapshot& snapshot, const GatedPartitions& partitions);

  // Whether any limit is on several jobs together, so that what they hold has to be counted.
  [[nodiscard]] bool is_shared() const;

  // Counts a job that runs in this partition, or that may be started in one of these.
  void take(const JobRow& row, const JobSize& size, std::span<const std::string> partitions);

  // Why the job may not start in that partition now, with the name of the limit; empty if it may.
  std::string refusal(const JobRow& row, const JobSize& size, const std::string& partition);

  // The longest time limit that its owner could have asked for; empty for any.
  std::optional<Duration> longest_time(const JobRow& row, const std::string& partition);

 private:
  // A limit, as it applies to some job.
  struct Binding {
    const Limit* limit = nullptr;
    std::string owner;  // "account vision"
    std::int64_t amount = 0;
    std::int64_t* taken = nullptr;
    bool overridden = false;  // It counts the job, but does not stop it.
  };

  const std::vector<Binding>& bindings(const JobRow& row, const std::string& partition);
  void bind_qos(std::vector<Binding>& bound, const JobRow& row, const Qos& qos);
  void bind_associations(std::vector<Binding>& bound, const JobRow& row, const PartitionPair& pair, double factor);
  [[nodiscard]] std::string partition_refusal(const JobRow& row, const JobSize& size, const std::string& name) const;
  [[nodiscard]] bool qos_has(const JobRow& row, std::string_view flag) const;
  [[nodiscard]] bool is_within(const JobRow& row, const std::string& partition, std::string_view accounts) const;
  [[nodiscard]] bool exceeds(const Binding& binding, const JobRow& row, const JobSize& size) const;

  const SlurmSnapshot& snapshot_;
  const GatedPartitions& partitions_;
  const Accounting* accounting_;  // Null unless its limits are enforced.
  bool safe_;                     // A job starts only if it could run to its time limit within the minutes left.
  std::vector<Limit> licenses_;
  std::map<const std::int64_t*, std::set<std::string>> hosts_;  // That each count of nodes has.
  std::map<std::string, std::vector<Binding>> bindings_;
  std::map<std::pair<const Limit*, std::string>, std::int64_t> taken_;  // Also by user or account, if it is for each.
};

}  // namespace bursar
