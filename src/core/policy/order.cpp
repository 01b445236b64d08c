#include "core/policy/order.hpp"

#include <span>
#include <tuple>

namespace bursar::core {
namespace {

auto age_of(const LiveJob& job) { return std::pair{job.request.submitted, job.request.id}; }

}  // namespace

bool budget_goes_first(const Cluster& cluster, AccountIndex left, AccountIndex right) {
  if (left == right) return false;
  const Ledger& ledger = cluster.ledger;
  if (cluster.settings.policy == Policy::bursar) {
    if (cluster.is_saving(left) != cluster.is_saving(right)) return cluster.is_saving(right);
    const bool owed = ledger.owed_now(left);
    if (owed != ledger.owed_now(right)) return owed;
    if (owed) {
      const Wide left_fullness = Wide{ledger.holding(left)} * ledger.share_now(right);
      const Wide right_fullness = Wide{ledger.holding(right)} * ledger.share_now(left);
      if (left_fullness != right_fullness) return left_fullness < right_fullness;
    }
  }
  const auto [on_left, on_right] = ledger.parting(left, right);
  return std::tuple{ledger.standing(on_left), ledger[on_left].budget} <
         std::tuple{ledger.standing(on_right), ledger[on_right].budget};
}

Charge weight_of_owner(const Cluster& cluster, const LiveJob& job) {
  return job.funded ? cluster.ledger.spent_by(job.spender) : cluster.ledger.free_gpus_of(job.spender);
}

bool job_goes_first(const Cluster& cluster, const LiveJob& left, const LiveJob& right) {
  if (left.spender == right.spender || cluster.settings.policy != Policy::bursar) {
    return Ticket::of(left, 0) < Ticket::of(right, 0);
  }
  if (left.request.first != right.request.first) return left.request.first;
  return std::pair{weight_of_owner(cluster, left), age_of(left)} <
         std::pair{weight_of_owner(cluster, right), age_of(right)};
}

JobIndex head_of(const Cluster& cluster, const Line& line) {
  JobIndex head = line.people.front().tickets.begin()->job;
  for (const PersonalLine& own : std::span{line.people}.subspan(1)) {
    const JobIndex next = own.tickets.begin()->job;
    if (job_goes_first(cluster, cluster.jobs[next], cluster.jobs[head])) head = next;
  }
  return head;
}

}  // namespace bursar::core
