#include "engine/slurm/accounting.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <ranges>
#include <span>
#include <utility>

#include "engine/slurm/notation.hpp"
#include "formats/numbers.hpp"
#include "formats/text.hpp"

namespace bursar {
namespace {

struct LimitColumn {
  std::string_view name;
  LimitKind kind;
  LimitScope scope = LimitScope::group;
};

using enum LimitKind;
constexpr auto kCommonLimits = std::to_array<LimitColumn>({
    {"GrpJobs", at_once},
    {"GrpTRES", at_once},
    {"GrpTRESRunMins", minutes_running},
    {"GrpTRESMins", minutes_spent},
    {"GrpWall", minutes_spent},
    {"MaxTRESPerJob", per_job},
    {"MaxTRESPerNode", per_node},
    {"MaxTRESMinsPerJob", minutes_per_job},
    {"MaxWall", minutes_per_job},
});
constexpr auto kAssociationLimits = std::to_array<LimitColumn>({{"MaxJobs", at_once, LimitScope::each_user}});
constexpr auto kQosLimits = std::to_array<LimitColumn>({
    {"MaxJobsPerUser", at_once, LimitScope::each_user},
    {"MaxJobsPerAccount", at_once, LimitScope::each_account},
    {"MaxTRESPerUser", at_once, LimitScope::each_user},
    {"MaxTRESPerAccount", at_once, LimitScope::each_account},
    {"MinTRESPerJob", least_per_job},
});

constexpr std::string_view kAssociationColumns = "ID,ParentID,Account,User,Partition,QOS,DefaultQOS";
constexpr std::string_view kQosColumns = "Name,Flags,Preempt,LimitFactor";

std::string format_with(std::string_view first_columns, std::span<const LimitColumn> own_limits) {
  std::string format{first_columns};
  for (const LimitColumn& column : kCommonLimits) format += fmt::format(",{}", column.name);
  for (const LimitColumn& column : own_limits) format += fmt::format(",{}", column.name);
  return format;
}

void read_limits(std::vector<Limit>& limits, const LimitColumn& column, std::string_view text) {
  for (const std::string& entry : split_list(text, ",")) {
    Limit limit{.name = column.name,
                .kind = column.kind,
                .scope = column.scope,
                .resource = std::string{kJobs},
                .text = fmt::format("{}={}", column.name, entry)};
    std::optional<std::int64_t> amount = digits_in(entry);
    if (const auto equals = entry.rfind('='); equals != std::string::npos) {
      limit.resource = entry.substr(0, equals);
      const std::string count = entry.substr(equals + 1);
      amount = limit.resource == "mem" && !all_digits(count) ? mebibytes_in(count) : digits_in(count);
    } else if (column.name.ends_with("Wall")) {
      amount = whole_minutes(listed_limit(entry).value_or(Duration{}));
    }
    if (!amount) continue;
    limit.amount = *amount;
    limits.push_back(std::move(limit));
  }
}

// Calls `take` with the first columns of each line, and its limits.
void read_lines(std::string_view text, std::string_view first_columns, std::span<const LimitColumn> own_limits,
                const auto& take) {
  const std::size_t first_limit = split(first_columns, ',').size();
  for (const auto line : split(text, '\n')) {
    const auto views = split(line, '|');
    if (views.size() != first_limit + kCommonLimits.size() + own_limits.size()) continue;
    std::vector<Limit> limits;
    std::size_t place = first_limit;
    for (const LimitColumn& column : kCommonLimits) read_limits(limits, column, views[place++]);
    for (const LimitColumn& column : own_limits) read_limits(limits, column, views[place++]);
    take(std::vector<std::string>(views.begin(), views.begin() + static_cast<std::ptrdiff_t>(first_limit)),
         std::move(limits));
  }
}

// The record has "GrpTRESMins=cpu=N(12),gres/gpu=600(48)" and "GrpWall=N(1.50)".
void add_spending(std::vector<Limit>& limits, const Record& record) {
  for (Limit& limit : limits) {
    if (limit.kind != minutes_spent) continue;
    const std::string& all = record[limit.name];
    const std::string_view entry = limit.resource == kJobs ? std::string_view{all} : value_in(all, limit.resource);
    const std::string_view spent = split(entry, '(').back();
    limit.spent += digits_in(spent.substr(0, spent.find_first_of(".)"))).value_or(0);
  }
}

}  // namespace

std::string Accounting::association_format() { return format_with(kAssociationColumns, kAssociationLimits); }
std::string Accounting::qos_format() { return format_with(kQosColumns, kQosLimits); }

Accounting::Accounting(std::string_view associations, std::string_view qos) {
  using Fields = std::vector<std::string>;
  read_lines(associations, kAssociationColumns, kAssociationLimits, [&](const Fields& is, std::vector<Limit> limits) {
    limit_count_ += limits.size();
    const Association association{.id = is[0],
                                  .parent = is[1],
                                  .account = is[2],
                                  .user = is[3],
                                  .partition = is[4],
                                  .qos = split_list(is[5], ","),
                                  .default_qos = is[6],
                                  .limits = std::move(limits)};
    ids_[{lowercase(association.user), association.account, lowercase(association.partition)}] = association.id;
    associations_.emplace(association.id, association);
  });
  read_lines(qos, kQosColumns, kQosLimits, [&](const Fields& is, std::vector<Limit> limits) {
    if (is[1].contains("Relative")) limits.clear();  // They are percentages.
    limit_count_ += limits.size();
    const auto factor = static_cast<double>(millionths_in(is[3], DecimalMark::point).value_or(0)) / kMillion;
    qos_.emplace(is[0], Qos{.name = is[0],
                            .flags = is[1],
                            .preempts = is[2],
                            .limit_factor = factor > 0 ? factor : 1,
                            .limits = std::move(limits)});
  });
}

bool Accounting::limits_spending() const {
  const auto has_one = [](const auto& owner) {
    return std::ranges::count(owner.second.limits, minutes_spent, &Limit::kind) > 0;
  };
  return std::ranges::any_of(associations_, has_one) || std::ranges::any_of(qos_, has_one);
}

void Accounting::read_spending(std::string_view text, const GatedPartitions& partitions) {
  for (const Record& record : records_in(text, "QOS")) {
    if (const auto found = qos_.find(without_remarks(record["QOS"])); found != qos_.end()) {
      add_spending(found->second.limits, record);
    }
  }
  for (const Record& record : records_in(text, "ClusterName")) {
    const auto found = associations_.find(record["ID"]);
    if (found == associations_.end()) continue;
    Association& spender = found->second;
    add_spending(spender.limits, record);
    // What is spent in a run partition counts against the association that names its queue.
    if (!partitions.is_run(spender.partition)) continue;
    const Association* queued = association(spender.user, spender.account, partitions.find(spender.partition)->queue);
    if (queued != nullptr && !queued->partition.empty()) add_spending(associations_.at(queued->id).limits, record);
  }
}

// slurmdbd keeps names in lower case, unless it is told otherwise.
const Association* Accounting::association(const std::string& user, const std::string& account,
                                           const std::string& partition) const {
  auto id = ids_.find({lowercase(user), account, lowercase(partition)});
  if (id == ids_.end()) id = ids_.find({lowercase(user), account, ""});
  return id == ids_.end() ? nullptr : &associations_.at(id->second);
}

const Association* Accounting::parent_of(const Association& association) const {
  const auto found = associations_.find(association.parent);
  return found == associations_.end() || &found->second == &association ? nullptr : &found->second;
}

const Qos* Accounting::qos(const std::string& name) const {
  const auto found = qos_.find(name);
  return found == qos_.end() ? nullptr : &found->second;
}

}  // namespace bursar
