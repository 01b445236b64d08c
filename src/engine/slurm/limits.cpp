#include "engine/slurm/limits.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ratio>
#include <set>
#include <utility>

#include "formats/text.hpp"

namespace bursar {
namespace {

constexpr std::string_view kLicense = "license/";

bool is_listed(std::string_view list, std::string_view name) { return std::ranges::count(split(list, ','), name) > 0; }

// Licenses are asked for as "solver:2,viewer".
int licenses_in(std::string_view list, std::string_view name) {
  for (const std::string& entry : split_list(list, ",;")) {
    const auto words = split_list(entry, ":*");
    if (!words.empty() && words.front() == name) return words.size() > 1 ? count_in(words.back()) : 1;
  }
  return 0;
}

// Until a job runs, Slurm's own count of its CPUs, memory and nodes is often too low.
std::int64_t amount_of(std::string_view resource, const JobRow& row, const JobSize& size) {
  const std::int64_t nodes = size.nodes;
  if (resource == kJobs) return 1;
  if (resource == "node") return nodes;
  if (resource.starts_with(kLicense)) return licenses_in(row.licenses, resource.substr(kLicense.size()));
  if (row.phase == JobPhase::pending) {
    if (resource == "cpu") return nodes * size.each.millicpus / std::milli::den;
    if (resource == "mem" && size.each.memory_mib > 0) return nodes * size.each.memory_mib;
    if (resource == "gres/gpu") return nodes * size.each.gpus;
  }
  const std::string_view listed = value_in(row.tres, resource);
  return resource == "mem" ? mebibytes_in(listed) : count_in(listed);
}

// Slurm shortens a job that has no time limit to fit, so that one counts for nothing.
std::int64_t minutes_left(const JobRow& row, Time now) {
  const auto limit = row.own_time_limit();
  if (!limit) return 0;
  return whole_minutes(row.holds_nodes() && row.end ? std::max(Duration{}, *row.end - now) : *limit);
}

// What the job adds to the count of a limit on several jobs.
std::int64_t share_of(const Limit& limit, const JobRow& row, const JobSize& size, Time now) {
  const std::int64_t amount = amount_of(limit.resource, row, size);
  if (limit.kind == LimitKind::at_once) return limit.resource == "node" && !size.fills_nodes ? 0 : amount;
  return amount * minutes_left(row, now);
}

bool is_on_one_job(const Limit& limit) { return limit.kind >= LimitKind::per_job; }

// An administrator may give a job more time than the limits do.
bool may_exceed_time(const JobRow& row) { return row.marks.time_waived || !row.marks.run.empty(); }

// The first QOS to set a limit overrides the second, and either overrides the associations.
bool overrides(const Limit& first, const Limit& later) {
  const bool same = first.name == later.name || (later.name == "MaxJobs" && first.name.starts_with(later.name));
  return same && first.resource == later.resource;
}

}  // namespace

LimitLedger::LimitLedger(const SlurmSnapshot& snapshot, const GatedPartitions& partitions)
    : snapshot_{snapshot},
      partitions_{partitions},
      accounting_{snapshot.config.mentions("AccountingStorageEnforce", "limits") ? snapshot.accounting.get() : nullptr},
      safe_{snapshot.config.mentions("AccountingStorageEnforce", "safe")} {
  for (const auto& [name, total] : snapshot.config.licenses()) {
    licenses_.push_back({.name = "Licenses",
                         .resource = fmt::format("{}{}", kLicense, name),
                         .amount = total,
                         .text = fmt::format("Licenses={}:{}", name, total)});
  }
}

bool LimitLedger::is_shared() const {
  return !licenses_.empty() || (accounting_ != nullptr && accounting_->limit_count() > 0);
}

void LimitLedger::take(const JobRow& row, const JobSize& size, std::span<const std::string> partitions) {
  if (!is_shared()) return;
  std::set<const std::int64_t*> counted;
  for (const std::string& partition : partitions) {
    for (const Binding& binding : bindings(row, partition)) {
      if (is_on_one_job(*binding.limit) || !counted.insert(binding.taken).second) continue;
      if (row.holds_nodes() && binding.limit->kind == LimitKind::at_once && binding.limit->resource == "node") {
        for (const std::string& host : hosts_in(row.nodes))
          *binding.taken += hosts_[binding.taken].insert(host).second ? 1 : 0;
      } else {
        *binding.taken += share_of(*binding.limit, row, size, snapshot_.taken);
      }
    }
  }
}

std::string LimitLedger::refusal(const JobRow& row, const JobSize& size, const std::string& partition) {
  if (auto refused = partition_refusal(row, size, partition); !refused.empty()) return refused;
  if (!is_shared()) return {};
  const Binding* full = nullptr;
  for (const Binding& binding : bindings(row, partition)) {
    if (binding.overridden || !exceeds(binding, row, size)) continue;
    const Limit& limit = *binding.limit;
    const bool alone = limit.kind == LimitKind::at_once && amount_of(limit.resource, row, size) > binding.amount;
    if (alone || is_on_one_job(limit)) {
      return fmt::format("what it asks for is outside Slurm's limit {} of {}", limit.text, binding.owner);
    }
    if (full == nullptr) full = &binding;
  }
  return full == nullptr ? "" : fmt::format("Slurm's limit {} of {} leaves it no room", full->limit->text, full->owner);
}

std::optional<Duration> LimitLedger::longest_time(const JobRow& row, const std::string& partition) {
  std::optional<Duration> longest;
  if (!qos_has(row, "PartitionTimeLimit")) longest = listed_limit(snapshot_.config.partition(partition)["MaxTime"]);
  for (const Binding& binding : bindings(row, partition)) {
    if (binding.overridden || binding.limit->name != "MaxWall") continue;
    const Duration wall = std::chrono::minutes{binding.amount};
    longest = std::min(longest.value_or(wall), wall);
  }
  return longest;
}

bool LimitLedger::exceeds(const Binding& binding, const JobRow& row, const JobSize& size) const {
  const Limit& limit = *binding.limit;
  const std::int64_t amount = amount_of(limit.resource, row, size);
  if (limit.kind == LimitKind::least_per_job) return amount < binding.amount;
  if (amount == 0) return false;
  const std::int64_t together = *binding.taken + share_of(limit, row, size, snapshot_.taken);
  switch (limit.kind) {
    case LimitKind::at_once:
      return std::max(amount, together) > binding.amount;
    case LimitKind::minutes_running:
      return together > binding.amount;
    case LimitKind::minutes_spent:
      return limit.spent >= binding.amount || (safe_ && limit.spent + together > binding.amount);
    case LimitKind::per_node:
      return amount > binding.amount * size.nodes;
    case LimitKind::minutes_per_job:
      return amount * minutes_left(row, snapshot_.taken) > binding.amount &&
             (limit.resource != kJobs || !may_exceed_time(row));
    default:
      return amount > binding.amount;
  }
}

const std::vector<LimitLedger::Binding>& LimitLedger::bindings(const JobRow& row, const std::string& partition) {
  const auto [entry, is_new] =
      bindings_.try_emplace(fmt::format("{}|{}|{}|{}", row.user, row.account, row.qos, partition));
  std::vector<Binding>& bound = entry->second;
  if (!is_new) return bound;

  if (accounting_ != nullptr) {
    // A job in the run partition counts as in its queue, whose QOS and associations are the ones that the site keeps.
    const PartitionPair* pair = partitions_.find(partition);
    const std::string& queue = pair != nullptr ? pair->queue : partition;
    const Qos* first = accounting_->qos(snapshot_.config.partition(queue)["QoS"]);
    if (first == nullptr && pair != nullptr) first = accounting_->qos(snapshot_.config.partition(pair->run)["QoS"]);
    const Qos* second = accounting_->qos(row.qos);
    if (qos_has(row, "OverPartQOS")) std::swap(first, second);
    double factor = 1;
    for (const Qos* qos : {first, second == first ? nullptr : second}) {
      if (qos == nullptr) continue;
      bind_qos(bound, row, *qos);
      if (factor == 1) factor = qos->limit_factor;
    }
    bind_associations(bound, row, pair != nullptr ? *pair : PartitionPair{queue, queue}, factor);
  }
  for (const Limit& limit : licenses_) {
    bound.push_back({.limit = &limit, .owner = "the cluster", .amount = limit.amount, .taken = &taken_[{&limit, ""}]});
  }
  return bound;
}

void LimitLedger::bind_qos(std::vector<Binding>& bound, const JobRow& row, const Qos& qos) {
  for (const Limit& limit : qos.limits) {
    std::string member;
    if (limit.scope != LimitScope::group) member = limit.scope == LimitScope::each_user ? row.user : row.account;
    const auto is_before = [&](const Binding& earlier) { return overrides(*earlier.limit, limit); };
    bound.push_back({.limit = &limit,
                     .owner = "QOS " + qos.name,
                     .amount = limit.amount,
                     .taken = &taken_[{&limit, member}],
                     .overridden = std::ranges::any_of(bound, is_before)});
  }
}

// Limits on a group hold at every level of the tree. The others are inherited, so the job's own association has them.
// Slurm enforces that of the run partition, if it is another.
void LimitLedger::bind_associations(std::vector<Binding>& bound, const JobRow& row, const PartitionPair& pair,
                                    double factor) {
  const std::vector<Binding> of_qos = bound;
  std::vector<const Association*> all;
  const Association* queued = accounting_->association(row.user, row.account, pair.queue);
  for (const Association* each = queued; each != nullptr; each = accounting_->parent_of(*each)) all.push_back(each);
  const Association* running = accounting_->association(row.user, row.account, pair.run);
  if (running != nullptr && running != queued) all.push_back(running);
  for (const Association* each : all) {
    for (const Limit& limit : each->limits) {
      if (each->user.empty() && !limit.name.starts_with("Grp")) continue;
      const bool scaled = limit.name == "GrpTRES" || limit.name == "MaxTRESPerJob";
      const auto is_before = [&](const Binding& earlier) { return overrides(*earlier.limit, limit); };
      bound.push_back(
          {.limit = &limit,
           .owner = fmt::format("{}account {}", each->user.empty() ? "" : each->user + " in ", each->account),
           .amount = scaled ? static_cast<std::int64_t>(static_cast<double>(limit.amount) * factor) : limit.amount,
           .taken = &taken_[{&limit, ""}],
           .overridden = std::ranges::any_of(of_qos, is_before)});
    }
  }
}

// Slurm takes any job into a partition that is down.
std::string LimitLedger::partition_refusal(const JobRow& row, const JobSize& size, const std::string& name) const {
  const Record& partition = snapshot_.config.partition(name);
  const auto outside = [&](std::string_view setting) {
    return fmt::format("what it asks for is outside Slurm's limit {}={} of partition {}", setting, partition[setting],
                       name);
  };
  const auto longest = listed_limit(partition["MaxTime"]);
  if (longest && row.own_time_limit() > longest && !may_exceed_time(row) && !qos_has(row, "PartitionTimeLimit")) {
    return outside("MaxTime");
  }
  const int most_nodes = count_in(partition["MaxNodes"]);
  if (most_nodes > 0 && size.nodes > most_nodes && !qos_has(row, "PartitionMaxNodes")) return outside("MaxNodes");
  if (size.nodes < count_in(partition["MinNodes"]) && !qos_has(row, "PartitionMinNodes")) return outside("MinNodes");
  if (!snapshot_.accounting) return {};

  const auto restricts = [&](std::string_view allow) { return !partition[allow].empty() && partition[allow] != "ALL"; };
  if (restricts("AllowAccounts") && !is_within(row, name, partition["AllowAccounts"])) return outside("AllowAccounts");
  if (is_within(row, name, partition["DenyAccounts"])) return outside("DenyAccounts");
  if (restricts("AllowQos") && !is_listed(partition["AllowQos"], row.qos)) return outside("AllowQos");
  return !row.qos.empty() && is_listed(partition["DenyQos"], row.qos) ? outside("DenyQos") : "";
}

bool LimitLedger::qos_has(const JobRow& row, std::string_view flag) const {
  const Qos* qos = snapshot_.accounting ? snapshot_.accounting->qos(row.qos) : nullptr;
  return qos != nullptr && is_listed(qos->flags, flag);
}

// From 23.02, a partition's lists of accounts take in those below them.
bool LimitLedger::is_within(const JobRow& row, const std::string& partition, std::string_view accounts) const {
  if (accounts.empty()) return false;
  if (snapshot_.config.value("SLURM_VERSION").starts_with("22.")) return is_listed(accounts, row.account);
  const Accounting& accounting = *snapshot_.accounting;
  const Association* each = accounting.association(row.user, row.account, partition);
  while (each != nullptr && !is_listed(accounts, each->account)) each = accounting.parent_of(*each);
  return each != nullptr || is_listed(accounts, row.account);
}

}  // namespace bursar
