#include "core/ledger/ledger.hpp"

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <tuple>

namespace bursar::core {
namespace {

// A young budget is allotted this much of the window ahead (4 hours of a week), so its first standings are finite.
constexpr int kHeadStartsInWindow = 42;

constexpr int kSlightChanges = 100;  // In a whole share.

constexpr int kTicksInWindow = 672;

double standing_of(Charge spent, Charge allotted) {
  if (spent <= 0) return 0;
  return allotted > 0 ? static_cast<double>(spent) / static_cast<double>(allotted)
                      : std::numeric_limits<double>::infinity();
}

bool is_slight_change(Fraction before, Fraction after) { return std::abs(after - before) <= before / kSlightChanges; }

}  // namespace

void Ledger::advance(Time now) {
  now_ = now;
  if (now < next_tick_) return;
  const Duration length = std::max(Duration{1}, window_ / kTicksInWindow);
  tick_ = now - (now.time_since_epoch() % length);
  next_tick_ = tick_ + length;
  epoch_ = ++version_;
}

void Ledger::set_limits(const Settings& settings) {
  floor_ = settings.floor;
  margin_ = settings.preemption_margin;
  parents_leeway_ = settings.parents_leeway;
  epoch_ = ++version_;
}

void Ledger::note_change(const AccountPath& path) {
  ++version_;
  for (const AccountIndex index : path) {
    memos_[index].changed_at = now_;
    memos_[index].changed_in = version_;
  }
}

void Ledger::note_change_to_all() {
  all_changed_at_ = now_;
  epoch_ = ++version_;
}

AccountIndex Ledger::open_account(BudgetId budget) {
  const auto [found, added] = by_budget_.try_emplace(budget, static_cast<AccountIndex>(accounts_.size()));
  if (added) {
    accounts_.push_back({.budget = budget, .path = {found->second}});
    accounts_.push_back({.budget = budget});
    memos_.resize(accounts_.size());
    paths_.resize(accounts_.size());
    shares_.resize(accounts_.size());
  }
  return found->second;
}

SpenderIndex Ledger::open_spender(BudgetId budget, std::string_view person) {
  const AccountIndex index = open_account(budget);
  auto& spenders = accounts_[index].spenders;
  if (const auto found = spenders.find(person); found != spenders.end()) return found->second;
  spenders_.push_back({.account = index});
  return spenders.emplace(person, static_cast<SpenderIndex>(spenders_.size() - 1)).first->second;
}

AccountIndex Ledger::subtree_of(BudgetId budget) const {
  const AccountIndex own = account_of(budget);
  return accounts_[own + 1].path.empty() ? own : own + 1;
}

Ledger::Revision Ledger::set_budgets(const BudgetTree& tree, std::string_view cluster) {
  const std::vector<Budget>& budgets = tree.budgets();
  const std::vector<Portion> portions = tree.portions(cluster);
  const std::size_t known = accounts_.size();
  Revision revision;
  bool reshaped = false;
  AccountPath path;  // Of the subtrees that the walk is in.
  for (std::size_t place = 0; place < budgets.size(); ++place) {
    const Budget& budget = budgets[place];
    const AccountIndex own = open_account(budget.id);
    const AccountIndex subtree = own + 1;
    const auto terms = [&] {
      const LedgerAccount& capped = accounts_[accounts_[subtree].path.empty() ? own : subtree];
      return std::tuple{capped.max_gpus, capped.max_gpus_per_person, accounts_[own].exhausted};
    };
    const auto before = terms();
    const bool has_children = place + 1 < budgets.size() && parent_path(budgets[place + 1].path) == budget.path;

    path.resize(std::ranges::count(budget.path, '/'));
    accounts_[own].exhausted = budget.exhausted || (!path.empty() && accounts_[path.back() - 1].exhausted);
    if (has_children) path.push_back(subtree);
    accounts_[subtree].path.assign(path.begin(), has_children ? path.end() : path.begin());
    accounts_[subtree].exhausted = false;
    for (const AccountIndex above : path) accounts_[above].exhausted |= accounts_[own].exhausted;
    path.push_back(own);
    reshaped = reshaped || (own < known && path != accounts_[own].path);
    accounts_[own].path = path;

    accounts_[own].max_gpus.reset();
    accounts_[own].max_gpus_per_person.reset();
    const Allocation allocation = budget.allocation_on(cluster);
    accounts_[has_children ? subtree : own].max_gpus = allocation.max_gpus;
    accounts_[has_children ? subtree : own].max_gpus_per_person = allocation.max_gpus_per_person;

    const bool is_alike = terms() == before && is_slight_change(fraction(own), portions[place].own);
    revision.is_slight = revision.is_slight && (is_alike || own >= known);
  }
  if (reshaped) sum_subtrees();
  revision.is_slight = revision.is_slight && !reshaped;
  revision.shares = set_shares(budgets, portions, cluster);
  flat_ = FlatWeights::of(tree, cluster);
  note_change_to_all();
  return revision;
}

std::vector<ShareStep> Ledger::set_shares(const std::vector<Budget>& budgets, const std::vector<Portion>& portions,
                                          std::string_view cluster) {
  std::vector<ShareStep> steps;
  std::vector<ShareTable::Change> changes;
  for (std::size_t place = 0; place < budgets.size(); ++place) {
    const Portion portion = portions[place];
    const AccountIndex own = account_of(budgets[place].id);
    const Portion had{.whole = fraction(own + 1), .own = fraction(own)};
    if (portion == had) continue;
    if (portion.own != had.own) changes.push_back({own, portion.own});
    if (portion.whole != had.whole) changes.push_back({own + 1, portion.whole});
    steps.push_back({.time = now_, .cluster = std::string{cluster}, .budget = budgets[place].id, .portion = portion});
  }
  shares_.set(changes, moment(now_));
  if (!changes.empty()) may_have_twins_ = false;
  return steps;
}

Ledger::Revision Ledger::add_budget(const BudgetTree& tree, BudgetId added, std::string_view cluster) {
  const Budget& budget = *tree.find(added);
  const Allocation allocation = budget.allocation_on(cluster);
  const bool is_newcomer = !by_budget_.contains(added) && !budget.retired && parent_path(budget.path).empty();
  auto dilution = flat_ && is_newcomer && !may_have_twins_ ? flat_->add(allocation.share) : std::nullopt;
  if (!dilution) return set_budgets(tree, cluster);

  const AccountIndex own = open_account(added);
  accounts_[own].exhausted = budget.exhausted;
  accounts_[own].max_gpus = allocation.max_gpus;
  accounts_[own].max_gpus_per_person = allocation.max_gpus_per_person;
  const Fraction part = dilution->newcomer;
  shares_.replace(dilution->others, moment(now_));
  if (part > 0) shares_.set({{{own, part}, {own + 1, part}}}, moment(now_));
  note_change_to_all();

  const auto is_slight = [](const auto& change) { return is_slight_change(change.first, change.second); };
  Revision revision{.is_slight = std::ranges::all_of(dilution->others, is_slight)};
  revision.shares.push_back({.time = now_,
                             .cluster = std::string{cluster},
                             .budget = added,
                             .portion = {.whole = part, .own = part},
                             .diluted = std::move(dilution->others)});
  return revision;
}

// A budget that moves takes its history along, so its old and new parents are counted afresh.
void Ledger::sum_subtrees() {
  std::vector<std::vector<const LedgerAccount*>> below(accounts_.size());
  for (AccountIndex own = 0; own < accounts_.size(); own += 2) {
    for (const AccountIndex above : accounts_[own].path) below[above].push_back(&accounts_[own]);
  }
  for (AccountIndex index = 1; index < accounts_.size(); index += 2) {
    LedgerAccount& subtree = accounts_[index];
    std::vector<const Level*> charged;
    std::vector<const Tally*> harms;
    std::vector<const Tally*> lanes;
    subtree.usage = {};
    subtree.last_free_start = Time::min();
    for (const LedgerAccount* part : below[index]) {
      charged.push_back(&part->usage.charged);
      harms.push_back(&part->harm);
      lanes.push_back(&part->lane);
      subtree.usage.commitment.add(part->usage.commitment, 1);
      subtree.last_free_start = std::max(subtree.last_free_start, part->last_free_start);
    }
    subtree.usage.charged = Level::sum(charged);
    subtree.harm = Tally::sum(harms);
    subtree.lane = Tally::sum(lanes);
  }
}

void Ledger::recall_shares(const History& history, std::string_view cluster) {
  may_have_twins_ = true;
  std::map<AccountIndex, ShareTable::SeriesIndex> recorded;  // Each account's own steps.
  const auto record = [&](AccountIndex account, Time time, Fraction part) {
    const auto [series, is_new] = recorded.try_emplace(account);
    if (is_new) shares_.follow(account, series->second = shares_.open_series(), time);
    shares_.extend(series->second, part, moment(time));
  };
  for (const ShareStep& step : history.shares) {
    if (step.cluster != cluster) continue;
    const AccountIndex own = open_account(step.budget);
    record(own, step.time, step.portion.own);
    record(own + 1, step.time, step.portion.whole);
  }
  for (const ShareLink& link : history.share_links) {
    if (link.cluster != cluster) continue;
    const AccountIndex own = open_account(link.budget);
    const AccountIndex leader = account_of(link.leader);
    shares_.follow(own, recorded.at(leader), link.time);
    shares_.follow(own + 1, recorded.at(leader + 1), link.time);
  }
}

void Ledger::record_in_service(Time from, MilliGpus in_service) {
  in_service_.forget_before(now_ - window_);
  in_service_.add(from, in_service - in_service_.current());
  note_change_to_all();
}

void Ledger::charge(SpenderIndex spender, Time from, MilliGpus change) {
  if (change == 0) return;
  spenders_[spender].usage.charge(from, change, now_ - window_);
  const AccountPath& path = accounts_[spenders_[spender].account].path;
  for (const AccountIndex index : path) accounts_[index].usage.charge(from, change, now_ - window_);
  note_change(path);
}

void Ledger::commit(SpenderIndex spender, const Commitment& before, const Commitment& after) {
  if (before == after) return;
  Commitment change = after;
  change.add(before, -1);
  spenders_[spender].usage.commitment.add(change, 1);
  const AccountPath& path = accounts_[spenders_[spender].account].path;
  for (const AccountIndex index : path) accounts_[index].usage.commitment.add(change, 1);
  if (change.moves_gauge()) note_change(path);
}

void Ledger::add_harm(AccountIndex account, Time at, Charge amount) {
  for (const AccountIndex index : accounts_[account].path) accounts_[index].harm.add(at, amount, now_ - window_);
}

void Ledger::add_lane_time(AccountIndex account, Time at, Charge amount) {
  for (const AccountIndex index : accounts_[account].path) accounts_[index].lane.add(at, amount, now_ - kLanePeriod);
}

void Ledger::note_free_start(AccountIndex account, Time at) {
  for (const AccountIndex index : accounts_[account].path) {
    accounts_[index].last_free_start = std::max(accounts_[index].last_free_start, at);
  }
}

// Share × GPUs in service over the window, plus up to `most_ahead` of the time for which the window has had no share.
Charge Ledger::allotment(AccountIndex index, Time at, Duration most_ahead) const {
  const auto [charge, funded] = shares_.allotted(index, at - window_, at, in_service_);
  return charge + (share_now(index) * std::min(window_ - funded, most_ahead).count());
}

Charge Ledger::allotment(AccountIndex index) const { return allotment(index, now_, window_ / kHeadStartsInWindow); }

const Gauge& Ledger::read_gauge(AccountIndex index) const {
  const LedgerAccount& account = accounts_[index];
  Memo& memo = memos_[index];
  const Time at = std::max({memo.changed_at, all_changed_at_, tick_});
  memo.read_in = version_;
  const auto [allotted, funded] = shares_.allotted(index, at - window_, at, in_service_);
  const MilliGpus share = share_now(index);
  const Charge spent = account.usage.spent(at, window_);
  const Charge allotment = allotted + (share * std::min(window_ - funded, window_ / kHeadStartsInWindow).count());
  const double standing = standing_of(spent, allotment);
  const auto to_floor = [&](double relief) {
    const double part = is_subtree(index) && standing < 1 + parents_leeway_ + relief ? 1 : floor_;
    const auto floor = static_cast<MilliGpus>(part * static_cast<double>(share));
    return standing < 1 + relief ? Headroom::kAny : floor - holding(index);
  };
  memo.gauge = {.standing = standing,
                .to_share = std::min(share - holding(index), standing < 1 ? Headroom::kAny : 0),
                .to_floor = {to_floor(0), to_floor(-margin_), to_floor(margin_)},
                .spent = spent,
                .allotment = allotment,
                .window_allotment = allotted + (share * (window_ - funded).count())};
  return memo.gauge;
}

const PathGauge& Ledger::read_path(AccountIndex index) const {
  const AccountPath& path = accounts_[index].path;
  PathGauge least = path.size() > 1 ? path_gauge(path[path.size() - 2]) : PathGauge{};
  least.include(gauge(index));
  least.exhausted = accounts_[index].exhausted;
  PathMemo& memo = paths_[index];
  memo.top = path.empty() ? index : path.front();
  memo.read_in = version_;
  return memo.gauge = least;
}

Charge Ledger::used_by(std::string_view person, BudgetId budget) const {
  const auto& spenders = accounts_[account_of(budget)].spenders;
  const auto found = spenders.find(person);
  return found == spenders.end() ? 0 : spenders_[found->second].usage.used(now_, window_);
}

BudgetStatus Ledger::status(AccountIndex index) const {
  const LedgerAccount& account = accounts_[index];
  return {.budget = account.budget,
          .portion = {.whole = fraction(index), .own = fraction(account_of(account.budget))},
          .share_now = share_now(index),
          .holding = holding(index),
          .allotment = allotment(index),
          .used = account.usage.used(now_, window_),
          .promised = account.usage.commitment.promised(now_),
          .standing = standing_of(spent(index), allotment(index))};
}

}  // namespace bursar::core
