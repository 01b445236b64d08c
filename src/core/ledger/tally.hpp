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
    auto entry = first_after(at);
    entry = entries_.insert(entry, {.at = at, .sum_before = sum_before(entry)});
    for (++entry; entry != entries_.end(); ++entry) entry->sum_before += amount;
    sum_ += amount;
  }

  [[nodiscard]] Charge since(Time time) const {
    return sum_ - sum_before(std::ranges::upper_bound(entries_, time, {}, &Entry::at));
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

  std::vector<Entry>::iterator first_after(Time time) {
    return std::ranges::upper_bound(entries_, time, {}, &Entry::at);
  }
  [[nodiscard]] Charge sum_before(std::vector<Entry>::const_iterator entry) const {
    return entry == entries_.end() ? sum_ : entry->sum_before;
  }

  std::vector<Entry> entries_;  // In order of time.
  Charge sum_ = 0;
};

}  // namespace bursar::core
