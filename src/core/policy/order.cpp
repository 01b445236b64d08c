#include "core/policy/order.hpp"

#include <algorithm>
#include <tuple>

namespace bursar::core {
namespace {

// All that orders the jobs of one budget. A line holds it, which spares reading the jobs' own records.
struct Claim {
  SpenderIndex spender = 0;
  bool funded = false;
  Ticket ticket;
};

Charge weight_of(const Ledger& ledger, SpenderIndex spender, bool funded) {
  return funded ? ledger.spent_by(spender) : ledger.free_gpus_of(spender);
}

bool goes_first(const Cluster& cluster, const Claim& left, const Claim& right) {
  if (left.spender == right.spender || cluster.settings.policy != Policy::bursar) return left.ticket < right.ticket;
  const auto place = [&](const Claim& claim) {
    return std::tuple{!claim.ticket.first, weight_of(cluster.ledger, claim.spender, claim.funded),
                      claim.ticket.submitted, claim.ticket.id};
  };
  return place(left) < place(right);
}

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
  return weight_of(cluster.ledger, job.spender, job.funded);
}

bool job_goes_first(const Cluster& cluster, const LiveJob& left, const LiveJob& right) {
  return goes_first(cluster, {left.spender, left.funded, Ticket::of(left, 0)},
                    {right.spender, right.funded, Ticket::of(right, 0)});
}

JobIndex head_of(const Cluster& cluster, const Line& line) {
  const bool funded = line.shape.min_runtime > Duration::zero();
  const auto claim_of = [&](const PersonalLine& own) { return Claim{own.spender, funded, *own.tickets.begin()}; };
  const auto before = [&](const Claim& left, const Claim& right) { return goes_first(cluster, left, right); };
  return std::ranges::min_element(line.people, before, claim_of)->tickets.begin()->job;
}

}  // namespace bursar::core
