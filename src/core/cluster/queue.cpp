#include "core/cluster/queue.hpp"

#include <algorithm>
#include <boost/container_hash/hash.hpp>
#include <tuple>
#include <utility>

namespace bursar::core {
namespace {

void count_in(auto& counts, auto key, int sign) {
  const auto counted = counts.try_emplace(key).first;
  counted->second += sign;
  if (counted->second == 0) counts.erase(counted);
}

}  // namespace

std::size_t hash_value(const LineKey& key) {
  const Shape& shape = key.shape;
  return boost::hash_value(std::tuple{key.spender, key.charge, shape.each.gpus, shape.nodes, shape.gpu_type,
                                      shape.allowed_nodes, shape.min_runtime.count(), shape.grace.count(),
                                      shape.gpu_memory_mib, shape.roles, shape.reservation, shape.tie.node});
}

void Queue::add(const Ledger& ledger, const LiveJob& job) {
  tree_.insert(ledger, job.account);
  Lines& lines = tree_[job.account].lines;
  const auto [place, is_new] = places_.try_emplace(LineKey::of(job), lines.size());
  Line& line = is_new ? lines.emplace_back(Line{.key = place->first}) : lines[place->second];
  const bool asks_like_head = !line.tickets.empty() && line.least == job.shape.each && line.is_uniform;
  line.is_uniform = line.tickets.empty() || asks_like_head;
  line.least = line.tickets.empty() ? job.shape.each : line.least.toward(job.shape.each);
  const Ticket& ticket = *line.tickets.insert(line.tickets.end(), Ticket::of(job));
  if (is_new || ticket < line.first) line.first = ticket;
  if (line.head() != job.index && asks_like_head) return;
  line.rejection = {};
  if (line.key.shape.each.gpus < summary(job.account).fewest_gpus) tree_.outdate(job.account);
  include(job.account, Summary::of(line));
}

void Queue::remove(const LiveJob& job) {
  Lines& lines = tree_[job.account].lines;
  const auto place = places_.find(LineKey::of(job));
  Line& line = lines[place->second];
  prefetch(lines.back());
  line.tickets.erase(line.head() == job.index ? line.tickets.begin() : line.tickets.find(Ticket::of(job)));
  if (!line.tickets.empty()) {
    line.first = *line.tickets.begin();
    return;
  }
  if (&line != &lines.back()) {
    places_.at(lines.back().key) = place->second;
    line = std::move(lines.back());
  }
  places_.erase(place);
  lines.pop_back();
  if (!lines.empty()) return;
  tree_.erase(job.account);
  loosen_above(job.account);
  for (AccountIndex empty = job.account; empty != kRoot && children(empty).empty(); empty = tree_.parent(empty)) {
    tree_[empty].summary = {};
    tree_[empty].woken = false;
  }
}

std::int64_t Queue::gpus_wanted_by(AccountIndex account) const {
  std::int64_t gpus = 0;
  for (const Line& line : lines(account))
    gpus += line.waits_for_room() ? line.key.shape.gpus() * std::ssize(line.tickets) : 0;
  return gpus;
}

void Queue::follow_tree(const Ledger& ledger) {
  tree_.follow(ledger);
  for (const AccountIndex account : accounts()) include(account, summary(account));
}

void Queue::include(AccountIndex account, const Summary& summary) {
  for (; account != kRoot; account = tree_.parent(account)) tree_[account].summary.include(summary);
  tree_[kRoot].summary.include(summary);
}

void Queue::wake(AccountIndex account) {
  if (!tree_.has_place_for(account)) return;
  for (const AccountIndex child : children(account)) wake(child);
  if (lines(account).empty()) return;
  tree_[account].woken = true;
  include(account, {.retry_at = Time::min()});
}

void Queue::wake_all() {
  for (const AccountIndex account : accounts()) wake(account);
}

Lines& Queue::open_turn(AccountIndex account) {
  Branch& budget = tree_[account];
  if (std::exchange(budget.woken, false)) {
    for (Line& line : budget.lines) line.rejection = {};
  }
  return budget.lines;
}

void Queue::close_turn(AccountIndex account) {
  Branch& budget = tree_[account];
  budget.closed_in = round_;
  budget.summary = {.retry_at = budget.woken ? Time::min() : kNever};
  for (const Line& line : budget.lines) budget.summary.include(Summary::of(line));
  loosen_above(account);
}

void Queue::close_round() {
  ++round_;
  tighten(kRoot);
}

void Queue::loosen_above(AccountIndex account) {
  while (account != kRoot) tree_[account = tree_.parent(account)].is_loose = true;
}

const Queue::Summary& Queue::tighten(AccountIndex account) {
  Branch& subtree = tree_[account];
  if (std::exchange(subtree.is_loose, false)) {
    subtree.summary = {};
    for (const AccountIndex child : children(account)) subtree.summary.include(tighten(child));
  }
  return subtree.summary;
}

void Backlog::count(const LiveJob& job, int sign) {
  count_in(priorities_, job.request.priority, sign);
  count_in(charges_, job.rounded_charge(), sign);
}

}  // namespace bursar::core
