#include "store/shares.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <set>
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

std::vector<ShareStep> share_steps(Database& db, Time from, Time to) {
  const ShareHistory history = share_history(db, from, to);
  std::vector<ShareStep> all;
  for (const auto& [key, spans] : history.spans) {
    for (const ShareSpan& span : spans) {
      const std::vector<ShareStep>& steps = history.steps.at({key.first, span.source});
      auto step = std::ranges::upper_bound(steps, span.from, {}, &ShareStep::time);
      if (step != steps.begin()) --step;
      for (; step != steps.end() && step->time < span.to; ++step) {
        all.push_back({.time = std::max(step->time, span.from),
                       .cluster = key.first,
                       .budget = key.second,
                       .portion = step->portion});
      }
    }
  }
  std::ranges::stable_sort(all, {}, &ShareStep::time);
  return all;
}

void ShareWriter::load(Database& db) {
  const ShareHistory latest = share_history(db, kNever, kNever);
  for (const auto& [key, spans] : latest.spans) {
    const BudgetId leader = spans.back().source;
    clusters_[key.first][key.second] = {.portion = latest.steps.at({key.first, leader}).back().portion,
                                        .leader = leader};
  }
}

void ShareWriter::save(Database& db, std::span<const ShareStep> steps) {
  if (!steps.empty() && !std::exchange(loaded_, true)) load(db);
  for (auto step = steps.begin(); step != steps.end(); ++step) {
    Budgets& budgets = clusters_[step->cluster];
    Present& present = budgets.try_emplace(step->budget, Present{.leader = step->budget}).first->second;
    present.portion = step->portion;
    present.changed = true;
    const auto next = std::next(step);
    if (next == steps.end() || next->time != step->time || next->cluster != step->cluster) {
      save_changes(db, step->cluster, step->time, budgets);
    }
  }
}

void ShareWriter::save_changes(Database& db, const std::string& cluster, Time time, Budgets& budgets) {
  const auto still_follows = [&](BudgetId id, const Present& budget) {
    return budget.leader != id && budgets.at(budget.leader).portion == budget.portion;
  };
  std::set<BudgetId> followed;
  for (const auto& [id, budget] : budgets) {
    if (still_follows(id, budget)) followed.insert(budget.leader);
  }
  std::map<std::pair<Fraction, Fraction>, BudgetId> leaders;
  for (auto& [id, budget] : budgets) {
    const bool changed = std::exchange(budget.changed, false) || budget.leader != id;
    if (still_follows(id, budget)) continue;
    const BudgetId equal = leaders.try_emplace({budget.portion.whole, budget.portion.own}, id).first->second;
    if (!changed) continue;
    const BudgetId leader = followed.contains(id) ? id : equal;
    if (std::exchange(budget.leader, leader) != leader) {
      db.execute(
          "INSERT INTO share_links (cluster, budget, since, leader) VALUES (?, ?, ?, ?) "
          "ON CONFLICT (cluster, budget, since) DO UPDATE SET leader = ?4",
          {cluster, id, time, leader});
    }
    if (leader == id) {
      db.execute(
          "INSERT INTO share_steps (cluster, budget, since, whole, own) VALUES (?, ?, ?, ?, ?) "
          "ON CONFLICT (cluster, budget, since) DO UPDATE SET whole = ?4, own = ?5",
          {cluster, id, time, budget.portion.whole, budget.portion.own});
    }
  }
}

}  // namespace bursar
