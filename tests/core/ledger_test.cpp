#include "core/ledger/ledger.hpp"

#include <gtest/gtest.h>

#include <map>
#include <random>
#include <string>
#include <vector>

namespace bursar::core {
namespace {

constexpr Duration kLedgerWindow = std::chrono::hours{1};
constexpr MilliGpus kInService = 7'000;

// Keeps every step of every budget apart, and adds them up one by one.
class PlainShares {
 public:
  void note(const BudgetTree& tree, Time now) {
    const std::vector<Portion> portions = tree.portions("");
    for (std::size_t place = 0; place < portions.size(); ++place) {
      std::map<Time, Fraction>& steps = steps_[tree.budgets()[place].id];
      if (steps.empty() || steps.rbegin()->second != portions[place].own) steps[now] = portions[place].own;
    }
  }

  // With the time that had no share at the present one.
  [[nodiscard]] Charge whole_window(BudgetId budget, Time now) const {
    Charge total = 0;
    Duration unfunded = kLedgerWindow;
    Time end = now;
    const std::map<Time, Fraction>& steps = steps_.at(budget);
    for (auto step = steps.rbegin(); step != steps.rend() && end > now - kLedgerWindow; end = step++->first) {
      const Duration length = end - std::max(step->first, now - kLedgerWindow);
      total += scaled(kInService * length.count(), step->second, kWhole);
      if (step->second > 0) unfunded -= length;
    }
    return total + (scaled(kInService, steps.rbegin()->second, kWhole) * unfunded.count());
  }

 private:
  std::map<BudgetId, std::map<Time, Fraction>> steps_;
};

Budget weighing(BudgetId id, std::string path, std::int64_t millionths) {
  return {.id = id, .path = std::move(path), .allocations = {{"", {.share = {.millionths = millionths}}}}};
}

// Another weight, a retirement or a return, a child, or a loan made or ended.
BudgetTree changed_somehow(const BudgetTree& tree, std::mt19937& random) {
  Budget budget = tree.budgets()[random() % tree.budgets().size()];
  const BudgetId other = tree.budgets()[random() % tree.budgets().size()].id;
  switch (random() % 8) {
    case 0:
      return tree.with_loans({{.from = budget.id, .to = other, .amount = kWhole / 1000}}).value_or(tree);
    case 1:
      return tree.with(weighing(tree.next_id(), budget.path + "/child", Share::kOne)).value_or(tree);
    case 2:
      budget.retired = !budget.retired;
      return tree.with(budget).value_or(tree);
    case 3:
    case 4:
      budget.allocations[""].share.millionths = static_cast<std::int64_t>(random() % 3) * Share::kOne;
      return tree.with(budget).value();
    default:
      std::vector<Budget> flat = tree.budgets();
      for (Budget& each : flat) each.retired = each.retired || each.path.contains('/');
      return BudgetTree::make(flat).value();
  }
}

TEST(Ledger, SharedSeriesAllotExactlyWhatEachBudgetsOwnStepsWould) {
  // The largest makes the others' fractions round to the same.
  const std::vector<std::int64_t> weights{Share::kOne, Share::kOne, Share::kOne, Share::kOne + 1, 0, 900 * Share::kOne};
  int diluted = 0;
  for (unsigned seed = 1; seed <= 20; ++seed) {
    std::mt19937 random{seed};
    Time now{std::chrono::days{1}};
    Ledger ledger{{.window = kLedgerWindow}, now};
    ledger.record_in_service(now, kInService);
    BudgetTree tree;
    PlainShares plain;
    for (int turn = 0; turn < 150; ++turn) {
      ledger.advance(now += Duration{random() % 3 == 0 ? 0 : random() % 200'000});
      if (turn > 0 && random() % 3 == 0) {
        tree = changed_somehow(tree, random);
        ledger.set_budgets(tree, "");
      } else {
        const BudgetId id = tree.next_id();
        tree.put(weighing(id, "p" + std::to_string(random()), weights[random() % weights.size()]));
        const std::vector<ShareStep> steps = ledger.add_budget(tree, id, "").shares;
        diluted += steps.size() == 1 && !steps.front().diluted.empty() ? 1 : 0;
      }
      plain.note(tree, now);
      for (const Budget& budget : tree.budgets()) {
        const AccountIndex account = ledger.account_of(budget.id);
        ASSERT_EQ(ledger.whole_window_allotment(account), plain.whole_window(budget.id, now))
            << "seed " << seed << ", turn " << turn;
        ASSERT_EQ(ledger.gauge(account).window_allotment, ledger.whole_window_allotment(account));
      }
    }
  }
  EXPECT_GT(diluted, 500);
}

}  // namespace
}  // namespace bursar::core
