#include "core/ledger/share_table.hpp"

#include <algorithm>
#include <iterator>
#include <set>
#include <utility>

namespace bursar::core {

void ShareTable::set(std::span<const Change> changes, const Moment& moment) {
  std::map<std::pair<SeriesIndex, Fraction>, std::vector<AccountIndex>> groups;
  for (const auto& [account, fraction] : changes) groups[{present_series(account), fraction}].push_back(account);

  // Where all its followers change alike, a series goes on, unless another has come to the same fraction.
  std::set<Fraction> reached;
  for (auto& [key, accounts] : groups) {
    if (accounts.size() != series_[key.first].followers || !reached.insert(key.second).second) continue;
    extend(key.first, key.second, moment);
    accounts.clear();
  }
  std::map<Fraction, SeriesIndex> followed;
  for (SeriesIndex index = 0; index < series_.size(); ++index) {
    if (series_[index].followers > 0) followed.emplace(series_[index].fraction, index);
  }
  for (const auto& [key, accounts] : groups) {
    if (accounts.empty()) continue;
    const auto [equal, is_new] = followed.try_emplace(key.second);
    if (is_new) extend(equal->second = open_series(), key.second, moment);
    for (const AccountIndex account : accounts) follow(account, equal->second, moment.time);
  }
  for (const Change& change : changes) forget_spans(change.account, moment.time - moment.window);
}

void ShareTable::replace(const std::map<Fraction, Fraction>& fractions, const Moment& moment) {
  for (SeriesIndex index = 0; index < series_.size(); ++index) {
    const auto found = fractions.find(series_[index].fraction);
    if (found != fractions.end() && series_[index].followers > 0) extend(index, found->second, moment);
  }
}

ShareTable::SeriesIndex ShareTable::open_series() {
  if (vacant_.empty()) {
    series_.emplace_back();
    return static_cast<SeriesIndex>(series_.size() - 1);
  }
  const SeriesIndex index = vacant_.back();
  vacant_.pop_back();
  return index;
}

void ShareTable::extend(SeriesIndex index, Fraction fraction, const Moment& moment) {
  if (std::exchange(series_[index].fraction, fraction) == fraction) return;
  std::vector<Step>& steps = series_[index].steps;
  const Time forgotten = moment.time - moment.window;
  if (!steps.empty() && steps.back().time == moment.time) steps.pop_back();
  Step step = steps.empty() ? Step{} : steps.back();
  if (step.fraction > 0) {
    step.allotted += part_of(moment.in_service.area(std::max(step.time, forgotten), moment.time), step.fraction);
    step.funded += moment.time - step.time;
  }
  step.time = moment.time;
  step.fraction = fraction;
  steps.push_back(step);
  const auto half = steps.begin() + (std::ssize(steps) / 2);
  if (half->time <= forgotten) steps.erase(steps.begin(), half);
}

void ShareTable::follow(AccountIndex account, SeriesIndex index, Time since) {
  auto& spans = accounts_[account];
  if (!spans.empty()) --series_[spans.back().series].followers;
  // Those that it overrides are left with no length.
  for (auto span = spans.rbegin(); span != spans.rend() && span->since > since; ++span) span->since = since;
  spans.push_back({.since = since, .series = index});
  ++series_[index].followers;
  ++series_[index].spans;
}

void ShareTable::forget_spans(AccountIndex account, Time before) {
  auto& spans = accounts_[account];
  auto kept = spans.begin();
  for (; std::next(kept) != spans.end() && std::next(kept)->since <= before; ++kept) {
    if (--series_[kept->series].spans > 0) continue;
    series_[kept->series] = {};
    vacant_.push_back(kept->series);
  }
  spans.erase(spans.begin(), kept);
}

ShareTable::Allotted ShareTable::allotted(AccountIndex account, Time begin, Time end, const Level& in_service) const {
  const auto& spans = accounts_[account];
  const Series& present = series_[present_series(account)];
  // Most shares have stood for longer than that.
  if (present.fraction > 0 && std::max(spans.back().since, present.steps.back().time) <= begin && begin < end)
    return {part_of(in_service.area(begin, end), present.fraction), end - begin};
  Allotted sum;
  for (auto span = spans.rbegin(); span != spans.rend() && begin < end; ++span) {
    if (span->since < end) series_[span->series].add_to(sum, std::max(begin, span->since), end, in_service);
    end = std::min(end, span->since);
  }
  return sum;
}

void ShareTable::Series::add_to(Allotted& sum, Time begin, Time end, const Level& in_service) const {
  const auto add = [&](Time from, Time to, const Step& step) {
    if (to <= from || step.fraction == 0) return;
    sum.charge += part_of(in_service.area(from, to), step.fraction);
    sum.funded += to - from;
  };
  const auto inside = std::ranges::upper_bound(steps, begin, {}, &Step::time);
  const bool to_last = inside == steps.end() || steps.back().time <= end;  // As for every span that still lasts.
  const auto beyond = to_last ? steps.end() : std::ranges::upper_bound(inside, steps.end(), end, {}, &Step::time);
  if (inside != steps.begin()) add(begin, inside == beyond ? end : inside->time, inside[-1]);
  if (inside == beyond) return;
  const Step& last = beyond[-1];
  sum.charge += static_cast<Charge>(last.allotted - inside->allotted);
  sum.funded += last.funded - inside->funded;
  add(last.time, end, last);
}

}  // namespace bursar::core
