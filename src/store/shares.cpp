#include "store/shares.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <string_view>

namespace bursar {
namespace {

// The rows of the period, and for each budget the last one before it.
std::string select_in_force(std::string_view columns, std::string_view table) {
  return fmt::format(
      "SELECT cluster, budget, since, {0} FROM {1} JOIN ("
      "  SELECT cluster, budget, COALESCE(MAX(CASE WHEN since <= ?1 THEN since END), ?1) AS earliest "
      "  FROM {1} GROUP BY cluster, budget) AS firsts USING (cluster, budget) "
      "WHERE since >= earliest AND since <= ?2 ORDER BY since",
      columns, table);
}

void save_link(Database& db, const std::string& cluster, BudgetId budget, Time time, BudgetId leader) {
  db.execute(
      "INSERT INTO share_links (cluster, budget, since, leader) VALUES (?, ?, ?, ?) "
      "ON CONFLICT (cluster, budget, since) DO UPDATE SET leader = ?4",
      {cluster, budget, time, leader});
}

void save_portion(Database& db, const std::string& cluster, BudgetId budget, Time time, Portion portion) {
  db.execute(
      "INSERT INTO share_steps (cluster, budget, since, whole, own) VALUES (?, ?, ?, ?, ?) "
      "ON CONFLICT (cluster, budget, since) DO UPDATE SET whole = ?4, own = ?5",
      {cluster, budget, time, portion.whole, portion.own});
}

}  // namespace

ShareHistory share_history(Database& db, Time from, Time to) {
  ShareHistory history;
  db.query(select_in_force("whole, own", "share_steps"), {from, to}, [&](const Row& row) {
    ShareStep step;
    row.read(step.cluster, step.budget, step.time, step.portion.whole, step.portion.own);
    history.spans.try_emplace({step.cluster, step.budget}, std::vector{ShareSpan{step.budget, step.time}});
    history.steps[{step.cluster, step.budget}].push_back(step);
  });
  db.query(select_in_force("leader", "share_links"), {from, to}, [&](const Row& row) {
    ClusterAndBudget key;
    ShareSpan span;
    row.read(key.first, key.second, span.from, span.source);
    std::vector<ShareSpan>& spans = history.spans[key];
    if (!spans.empty() && spans.back().from >= span.from) spans.pop_back();
    if (!spans.empty()) spans.back().to = span.from;
    spans.push_back(span);
  });
  return history;
}

void load_shares(Database& db, Time from, History& history) {
  ShareHistory stored = share_history(db, from, kNever);
  for (auto& [key, steps] : stored.steps) std::ranges::move(steps, std::back_inserter(history.shares));
  for (const auto& [key, spans] : stored.spans) {
    for (const ShareSpan& span : spans) {
      if (spans.size() == 1 && span.source == key.second) continue;
      history.share_links.push_back(
          {.time = span.from, .cluster = key.first, .budget = key.second, .leader = span.source});
    }
  }
  std::ranges::stable_sort(history.shares, {}, &ShareStep::time);
  std::ranges::stable_sort(history.share_links, {}, &ShareLink::time);
}

void ShareWriter::load(Database& db) {
  const ShareHistory latest = share_history(db, kNever, kNever);
  for (const auto& [key, spans] : latest.spans) {
    const BudgetId leader = spans.back().source;
    ClusterShares& shares = clusters_[key.first];
    shares.budgets[key.second] = {.portion = latest.steps.at({key.first, leader}).back().portion, .leader = leader};
    shares.leaders.insert(leader);
  }
}

void ShareWriter::save(Database& db, std::span<const ShareStep> steps) {
  if (!steps.empty() && !std::exchange(loaded_, true)) load(db);
  while (!steps.empty()) {
    const ShareStep& first = steps.front();
    const auto is_apart = [&](const ShareStep& step) {
      return step.time != first.time || step.cluster != first.cluster || !step.diluted.empty();
    };
    const auto together = static_cast<std::size_t>(std::ranges::find_if(steps, is_apart) - steps.begin());
    if (together == 0) {
      save_newcomer(db, first, clusters_[first.cluster]);
    } else {
      save_changes(db, steps.first(together), clusters_[first.cluster]);
    }
    steps = steps.subspan(std::max<std::size_t>(together, 1));
  }
}

void ShareWriter::save_newcomer(Database& db, const ShareStep& step, ClusterShares& shares) {
  BudgetId equal = step.budget;
  for (const BudgetId leader : shares.leaders) {
    Portion& portion = shares.budgets.at(leader).portion;
    if (const auto diluted = step.diluted.find(portion.whole); diluted != step.diluted.end()) {
      portion = {.whole = diluted->second, .own = diluted->second};
      save_portion(db, step.cluster, leader, step.time, portion);
    }
    if (portion == step.portion) equal = leader;
  }
  shares.budgets[step.budget] = {.portion = step.portion, .leader = equal};
  shares.leaders.insert(equal);
  if (equal == step.budget) {
    save_portion(db, step.cluster, step.budget, step.time, step.portion);
  } else {
    save_link(db, step.cluster, step.budget, step.time, equal);
  }
}

void ShareWriter::save_changes(Database& db, std::span<const ShareStep> steps, ClusterShares& shares) {
  auto& budgets = shares.budgets;
  for (auto& [id, budget] : budgets) budget.portion = budgets.at(budget.leader).portion;
  for (const ShareStep& step : steps) {
    Present& present = budgets.try_emplace(step.budget, Present{.leader = step.budget}).first->second;
    present.portion = step.portion;
    present.changed = true;
  }
  const auto still_follows = [&](BudgetId id, const Present& budget) {
    return budget.leader != id && budgets.at(budget.leader).portion == budget.portion;
  };
  std::set<BudgetId> followed;
  for (const auto& [id, budget] : budgets) {
    if (still_follows(id, budget)) followed.insert(budget.leader);
  }
  const ShareStep& first = steps.front();
  std::map<std::pair<Fraction, Fraction>, BudgetId> equals;
  for (auto& [id, budget] : budgets) {
    const bool changed = std::exchange(budget.changed, false) || budget.leader != id;
    if (still_follows(id, budget)) continue;
    const BudgetId equal = equals.try_emplace({budget.portion.whole, budget.portion.own}, id).first->second;
    if (!changed) continue;
    const BudgetId leader = followed.contains(id) ? id : equal;
    if (std::exchange(budget.leader, leader) != leader) save_link(db, first.cluster, id, first.time, leader);
    if (leader == id) save_portion(db, first.cluster, id, first.time, budget.portion);
    shares.leaders.erase(id);
    shares.leaders.insert(leader);
  }
}

}  // namespace bursar
