#include "server/budgets/accounts.hpp"

#include <algorithm>
#include <iterator>
#include <optional>
#include <utility>

#include "server/budgets/account_records.hpp"
#include "sim/curve.hpp"
#include "sim/owed.hpp"
#include "store/ledger.hpp"
#include "store/shares.hpp"

namespace bursar {
namespace {

using SpansByName = std::map<std::string, std::vector<GpuSpan>>;

std::map<std::string, GpuCurve> curves_of(const SpansByName& spans) {
  std::map<std::string, GpuCurve> curves;
  for (const auto& [name, each] : spans) curves.emplace(name, GpuCurve{each});
  return curves;
}

// The GPUs in service, weighted by their rates, by cluster.
std::map<std::string, GpuCurve> supply_between(Database& db, std::string_view cluster, Time from, Time to) {
  SpansByName spans;
  for (const CapacityStep& step : capacity_steps(db, from, to)) {
    if (!cluster.empty() && step.cluster != cluster) continue;
    std::vector<GpuSpan>& earlier = spans[step.cluster];
    const Time begin = std::max(step.time, from);
    if (!earlier.empty()) earlier.back().end = begin;
    earlier.push_back({begin, to, step.in_service});
  }
  return curves_of(spans);
}

// One source of share_history, with running totals, so that a sum over any period costs the same.
class ShareCurve {
 public:
  ShareCurve(const GpuCurve& supply, std::vector<ShareStep> steps)
      : supply_{&supply}, steps_{std::move(steps)}, before_(1) {
    for (std::size_t step = 0; step + 1 < steps_.size(); ++step) {
      const auto total = [&](Fraction Portion::* part) {
        return before_.back().*part + within(step, steps_[step].time, steps_[step + 1].time, part);
      };
      before_.push_back({.whole = total(&Portion::whole), .own = total(&Portion::own)});
    }
  }

  [[nodiscard]] Charge between(Time from, Time to, Fraction Portion::* part) const {
    from = std::max(from, steps_.front().time);
    if (from >= to) return 0;
    const std::size_t first = step_at(from);
    const std::size_t last = step_at(to);
    if (first == last) return within(first, from, to, part);
    return within(first, from, steps_[first + 1].time, part) + before_[last].*part - before_[first + 1].*part +
           within(last, steps_[last].time, to, part);
  }

 private:
  [[nodiscard]] std::size_t step_at(Time time) const {
    return static_cast<std::size_t>(std::ranges::upper_bound(steps_, time, {}, &ShareStep::time) - steps_.begin()) - 1;
  }

  [[nodiscard]] Charge within(std::size_t step, Time from, Time to, Fraction Portion::* part) const {
    return scaled(supply_->area(from, to), steps_[step].portion.*part, kWhole);
  }

  const GpuCurve* supply_;
  std::vector<ShareStep> steps_;
  std::vector<Portion> before_;  // The charges up to each step, for each part of a portion.
};

// One budget's share of one cluster over time.
struct Allotment {
  std::vector<std::pair<ShareSpan, const ShareCurve*>> spans;

  [[nodiscard]] Time begin() const { return spans.front().first.from; }

  [[nodiscard]] Charge between(Time from, Time to, Fraction Portion::* part) const {
    Charge total = 0;
    for (const auto& [span, curve] : spans)
      total += curve->between(std::max(from, span.from), std::min(to, span.to), part);
    return total;
  }
};

// Gives each account its part of `amount`, losing nothing to rounding.
void divide_among(const std::vector<std::pair<BudgetTotals*, std::int64_t>>& weights, Charge BudgetTotals::* field,
                  Charge amount) {
  std::int64_t total = 0;
  for (const auto& [account, weight] : weights) total += weight;
  for (const auto& [account, weight] : weights) {
    const Charge part = total > 0 ? scaled(amount, weight, total) : 0;
    account->*field += part;
    amount -= part;
    total -= weight;
  }
}

// By person. A funded job asks from when nothing holds it back until it ends: at its runs' rate, or else for its GPUs.
std::map<ClusterAndBudget, SpansByName> demand_between(Database& db, Time from, Time to) {
  std::map<ClusterAndBudget, SpansByName> demand;
  for_each_funded_job(db, from, to, [&](const FundedJob& job) {
    const GpuSpan span{std::max(job.eligible, from), job.end, job.gpus};
    if (span.begin < span.end) demand[{job.cluster, job.budget}][job.person].push_back(span);
  });
  return demand;
}

class Tally {
 public:
  Tally(Database& db, std::string_view cluster, Time from, Time to, Duration step)
      : from_(from),
        to_(to),
        step_(step),
        supply_(supply_between(db, cluster, from, to)),
        statements_(static_cast<std::size_t>((to - from + step - Duration{1}) / step)) {
    ShareHistory shares = share_history(db, from, to);
    for (auto& [key, steps] : shares.steps) {
      if (supply_.contains(key.first)) curves_.try_emplace(key, supply_.at(key.first), std::move(steps));
    }
    for (const auto& [key, spans] : shares.spans) {
      if (!supply_.contains(key.first)) continue;
      for (const ShareSpan& span : spans)
        allotments_[key].spans.emplace_back(span, &curves_.at({key.first, span.source}));
    }
    for_each_started_run(db, from, to, [&](const StoredRun& run) { enter(run); });
    for (const auto& [key, asked] : demand_between(db, from, to)) {
      enter_owed(key, asked);
      enter_claimed(key, asked);
    }
    enter_allotments();
  }

  std::vector<Statement> take() && { return std::move(statements_); }

 private:
  [[nodiscard]] std::size_t place_of(Time time) const { return static_cast<std::size_t>((time - from_) / step_); }
  [[nodiscard]] Time end_of_step(Time time) const {
    return std::min(to_, from_ + ((time - from_) / step_ + 1) * step_);
  }
  BudgetTotals& account_at(Time time, BudgetId budget, std::string_view person) {
    return statements_[place_of(time)][budget].people[std::string{person}];
  }

  void enter(const StoredRun& run) {
    if (!supply_.contains(run.cluster)) return;
    const auto add = [&](Charge BudgetTotals::* field, Time begin, Time end) {
      for (Time time = std::max(begin, from_); time < std::min(end, to_); time = end_of_step(time)) {
        account_at(time, run.budget, run.person).*field += run.gpus * (std::min(end, end_of_step(time)) - time).count();
      }
    };
    if (run.refunded) return;
    add(run.funded ? &BudgetTotals::received : &BudgetTotals::free, run.start, run.end);

    // A run works from the end of its restart to its stop signal, and a preemption takes what it had not saved.
    const Time stop = std::clamp(run.preempted.value_or(run.end), run.start, std::max(run.start, run.end));
    const Time working = std::min(stop, run.start + run.restart);
    add(&BudgetTotals::lost, run.start, working);
    add(&BudgetTotals::lost, stop, run.end);
    if (run.preempted) {
      const bool certain = run.saves_known || !run.resumes;
      add(certain ? &BudgetTotals::lost : &BudgetTotals::maybe_lost, std::max(working, run.saved.value_or(working)),
          stop);
    }
    if (run.preempted && stop >= from_ && stop < to_) ++account_at(stop, run.budget, run.person).preemptions;
  }

  void enter_owed(const ClusterAndBudget& key, const SpansByName& spans) {
    const auto allotment = allotments_.find(key);
    if (allotment == allotments_.end()) return;
    const std::map<std::string, GpuCurve> asking = curves_of(spans);
    std::vector<std::pair<BudgetTotals*, Charge>> askers;  // In the hour at hand.
    const auto allotted = [&](Time begin, Time end) { return allotment->second.between(begin, end, &Portion::own); };
    const auto asked = [&](Time begin, Time end) {
      askers.clear();
      Charge total = 0;
      for (const auto& [person, curve] : asking) {
        const Charge part = curve.area(begin, end);
        if (part > 0) askers.emplace_back(&account_at(begin, key.second, person), part);
        total += part;
      }
      return total;
    };
    for (Time step = std::max(from_, allotment->second.begin()); step < to_; step = end_of_step(step)) {
      for_each_hour_owed(step, end_of_step(step), allotted, asked,
                         [&](Charge owed) { divide_among(askers, &BudgetTotals::owed, owed); });
    }
  }

  void enter_claimed(const ClusterAndBudget& key, const SpansByName& spans) {
    const auto allotment = allotments_.find(key);
    if (allotment == allotments_.end()) return;
    std::map<Time, std::int64_t> changes;
    for (const auto& [person, each] : spans) {
      for (const GpuSpan& span : each) {
        changes[span.begin] += span.gpus;
        changes[std::min(span.end, to_)] -= span.gpus;
      }
    }
    std::int64_t asking = 0;
    Time begin = from_;
    for (const auto& [time, change] : changes) {
      for (Time end; asking > 0 && begin < time; begin = end) {
        end = std::min(time, end_of_step(begin));
        statements_[place_of(begin)][key.second].claimed +=
            std::min<Charge>(allotment->second.between(begin, end, &Portion::own), asking * (end - begin).count());
      }
      begin = time;
      asking += change;
    }
  }

  void enter_allotments() {
    for (Time begin = from_; begin < to_; begin = end_of_step(begin)) {
      Statement& statement = statements_[place_of(begin)];
      for (const auto& [key, allotment] : allotments_) {
        BudgetAccounts& accounts = statement[key.second];
        accounts.own.allotted += allotment.between(begin, end_of_step(begin), &Portion::own);
        accounts.allotted_with_children += allotment.between(begin, end_of_step(begin), &Portion::whole);
      }
      for (auto& [budget, accounts] : statement) {
        std::vector<std::pair<BudgetTotals*, std::int64_t>> equals;
        for (auto& [person, account] : accounts.people) {
          accounts.own += account;
          equals.emplace_back(&account, 1);
        }
        divide_among(equals, &BudgetTotals::allotted, accounts.own.allotted);
      }
    }
  }

  Time from_;
  Time to_;
  Duration step_;
  std::map<std::string, GpuCurve> supply_;
  std::map<ClusterAndBudget, ShareCurve> curves_;
  std::map<ClusterAndBudget, Allotment> allotments_;
  std::vector<Statement> statements_;
};

}  // namespace

BudgetTotals& BudgetTotals::operator+=(const BudgetTotals& other) {
  allotted += other.allotted;
  owed += other.owed;
  received += other.received;
  free += other.free;
  lost += other.lost;
  maybe_lost += other.maybe_lost;
  preemptions += other.preemptions;
  return *this;
}

Statement statement_of(Database& db, std::string_view cluster, Time from, Time to) {
  return from < to ? std::move(statements_of(db, cluster, from, to, to - from).front()) : Statement{};
}

std::vector<Statement> statements_of(Database& db, std::string_view cluster, Time from, Time to, Duration step) {
  return from < to ? Tally{db, cluster, from, to, step}.take() : std::vector<Statement>{};
}

}  // namespace bursar
