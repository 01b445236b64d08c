#pragma once

// The associations and QOS in slurmdbd, with their limits.

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "engine/slurm/partitions.hpp"

namespace bursar {

// The resource of the limits that count jobs, or their wall time.
inline constexpr std::string_view kJobs = "jobs";

enum class LimitKind : std::uint8_t {
  at_once,          // On what running jobs hold together.
  minutes_running,  // On that, times the minutes that each has left.
  minutes_spent,    // On what jobs have used up.
  per_job,
  per_node,
  minutes_per_job,
  least_per_job,
};

enum class LimitScope : std::uint8_t { group, each_account, each_user };

struct Limit {
  std::string_view name;  // As sacctmgr takes it: GrpTRES.
  LimitKind kind = LimitKind::at_once;
  LimitScope scope = LimitScope::group;
  std::string resource;  // kJobs, or a TRES. Memory is in MiB.
  std::int64_t amount = 0;
  std::int64_t spent = 0;
  std::string text;  // GrpTRES=gres/gpu=8
};

struct Qos {
  std::string name;
  std::string flags;
  std::string preempts;
  double limit_factor = 1;  // For the limits on TRES of its jobs' associations.
  std::vector<Limit> limits;
};

struct Association {
  std::string id;
  std::string parent;
  std::string account;
  std::string user;  // Empty for the account's own.
  std::string partition;
  std::vector<std::string> qos;
  std::string default_qos;
  std::vector<Limit> limits;
};

class Accounting {
 public:
  // For `sacctmgr --noheader --parsable2 show`.
  static std::string association_format();
  static std::string qos_format();

  Accounting(std::string_view associations, std::string_view qos);

  // Only slurmctld knows what has been spent. This is from `scontrol --oneliner show assoc_mgr`.
  [[nodiscard]] bool limits_spending() const;
  void read_spending(std::string_view text, const GatedPartitions& partitions);

  // The one that Slurm gives a job: that of its partition, or else the one that names none. Each of these may be null.
  [[nodiscard]] const Association* association(const std::string& user, const std::string& account,
                                               const std::string& partition) const;
  [[nodiscard]] const Association* parent_of(const Association& association) const;
  [[nodiscard]] const Qos* qos(const std::string& name) const;

  [[nodiscard]] const std::map<std::string, Association>& associations() const { return associations_; }
  [[nodiscard]] const std::map<std::string, Qos>& all_qos() const { return qos_; }
  [[nodiscard]] std::size_t limit_count() const { return limit_count_; }

 private:
  std::map<std::string, Association> associations_;                               // By id.
  std::map<std::tuple<std::string, std::string, std::string>, std::string> ids_;  // By user, account and partition.
  std::map<std::string, Qos> qos_;
  std::size_t limit_count_ = 0;
};

}  // namespace bursar
