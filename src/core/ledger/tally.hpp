#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "core/units.hpp"

namespace bursar::core {

// Amounts entered at moments, and their sum since any moment.
class Tally {
 public:
  // Drops what is older than `keep_from` once that is half of it all, so that erasing costs a constant for each.
  void add(Time at, Charge amount, Time keep_from) {
    const auto half = entries_.begin() + (std::ssize(entries_) / 2);
    if (half != entries_.begin() && half->at < keep_from) entries_.erase(entries_.begin(), half);
    auto entry = entries_.end();
    while (entry != entries_.begin() && std::prev(entry)->at > at) --entry;
    entry = entries_.insert(entry, {.at = at, .sum_before = sum_before(entry)});
    for (++entry; entry != entries_.end(); ++entry) entry->sum_before += amount;
    sum_ += amount;
    if (at < same_until_) same_until_ = Time::min();
  }

  // Constant time while `time` only creeps forward, as with a sliding window.
  [[nodiscard]] Charge since(Time time) const {
    if (time >= same_from_ && time < same_until_) return sum_ - sum_at_cursor_;
    cursor_ = std::min(cursor_, std::ssize(entries_));
    while (cursor_ > 0 && entries_[cursor_ - 1].at > time) --cursor_;
    while (cursor_ < std::ssize(entries_) && entries_[cursor_].at <= time) ++cursor_;
    same_from_ = time;
    same_until_ = cursor_ < std::ssize(entries_) ? entries_[cursor_].at : kNever;
    sum_at_cursor_ = sum_before(entries_.begin() + cursor_);
    return sum_ - sum_at_cursor_;
  }

  static Tally sum(const std::vector<const Tally*>& parts) {
    std::vector<std::pair<Time, Charge>> amounts;
    for (const Tally* part : parts) {
      for (auto entry = part->entries_.begin(); entry != part->entries_.end(); ++entry) {
        amounts.emplace_back(entry->at, part->sum_before(entry + 1) - entry->sum_before);
      }
    }
    std::ranges::sort(amounts);
    Tally total;
    for (const auto& [at, amount] : amounts) total.add(at, amount, Time::min());
    return total;
  }

 private:
  struct Entry {
    Time at;
    Charge sum_before = 0;
  };

  [[nodiscard]] Charge sum_before(std::vector<Entry>::const_iterator entry) const {
    return entry == entries_.end() ? sum_ : entry->sum_before;
  }

  std::vector<Entry> entries_;  // In order of time.
  Charge sum_ = 0;

  // Where the last answer began, and the times for which it would begin there too, so that most answers read no entry.
  mutable std::ptrdiff_t cursor_ = 0;
  mutable Charge sum_at_cursor_ = 0;
  mutable Time same_from_;
  mutable Time same_until_;
};

}  // namespace bursar::core
