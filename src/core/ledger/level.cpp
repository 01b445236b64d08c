#include "core/ledger/level.hpp"

#include <algorithm>
#include <utility>

namespace bursar::core {

void Level::add(Time from, std::int64_t change) {
  if (change == 0) return;
  if (from < first_ends_) first_ends_ = Time::min();
  if (!steps_.empty() && from > last_.time) {
    last_ = {from, last_.level + change, last_.area_until(from)};
    steps_.push_back(last_);
    return;
  }
  auto step = steps_.end();
  while (step != steps_.begin() && std::prev(step)->time >= from) --step;
  if (step == steps_.end() || step->time != from) {
    Step added{.time = from};
    if (step != steps_.begin()) {
      added.level = std::prev(step)->level;
      added.area = std::prev(step)->area_until(from);
    } else if (!steps_.empty()) {
      added.area = step->area;
    }
    step = steps_.insert(step, added);
  }
  step->level += change;
  for (++step; step != steps_.end(); ++step) {
    step->level += change;
    step->area = std::prev(step)->area_until(step->time);
  }
  last_ = steps_.back();
}

Level Level::sum(const std::vector<const Level*>& parts) {
  std::vector<std::pair<Time, std::int64_t>> changes;
  for (const Level* part : parts) {
    std::int64_t before = 0;
    for (const Step& step : part->steps_)
      changes.emplace_back(step.time, step.level - std::exchange(before, step.level));
  }
  std::ranges::sort(changes);
  Level total;
  for (const auto& [time, change] : changes) total.add(time, change);
  return total;
}

std::int64_t Level::search_area(Time begin, Time end) const {
  if (steps_.empty()) return 0;
  std::size_t last = steps_.size() - 1;
  const std::uint64_t area =
      (end >= last_.time ? last_.area_until(end) : area_until(end, last)) - area_until(begin, window_cursor_);
  const Step& step = steps_[window_cursor_];
  if (begin < step.time) {
    first_ = {.time = begin, .area = step.area};
    first_ends_ = step.time;
  } else {
    first_ = step;
    first_ends_ = window_cursor_ + 1 < steps_.size() ? steps_[window_cursor_ + 1].time : kNever;
  }
  return static_cast<std::int64_t>(area);
}

std::uint64_t Level::area_until(Time time, std::size_t& cursor) const {
  while (cursor + 1 < steps_.size() && steps_[cursor + 1].time <= time) ++cursor;
  while (cursor > 0 && steps_[cursor].time > time) --cursor;
  return steps_[cursor].area_until(std::max(time, steps_[cursor].time));
}

void Level::forget_stale_half(Time time) {
  const std::size_t half = steps_.size() / 2;
  if (half == 0) return;
  forgets_at_ = steps_[half].time;
  if (forgets_at_ > time) return;
  steps_.erase(steps_.begin(), steps_.begin() + static_cast<std::ptrdiff_t>(half));
  window_cursor_ -= std::min(window_cursor_, half);
  first_ends_ = Time::min();
}

}  // namespace bursar::core
