#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "core/cluster/live_job.hpp"
#include "core/ledger/usage.hpp"
#include "core/settings.hpp"

namespace bursar::core {

// What each person has drawn on the debug lane. A run counts for as long as the lane protects it.
class Allowances {
 public:
  static constexpr Duration kPeriod = std::chrono::days{1};

  PersonIndex open(std::string_view person) {
    if (const auto found = people_.find(person); found != people_.end()) return found->second;
    drawn_.emplace_back();
    return people_.emplace(person, static_cast<PersonIndex>(drawn_.size() - 1)).first->second;
  }

  void draw(PersonIndex person, Time from, int gpus, Time now) {
    drawn_[person].charge(from, gpus * kOneGpu, now - kPeriod);
  }

  void commit(PersonIndex person, const Commitment& before, const Commitment& after) {
    drawn_[person].commitment.add(before, -1);
    drawn_[person].commitment.add(after, 1);
  }

  [[nodiscard]] bool has_room(PersonIndex person, const Shape& shape, const Settings& settings, Time now) const {
    const Usage& drawn = drawn_[person];
    return drawn.commitment.funded_gpus + shape.gpus() <= settings.debug_allowance_gpus &&
           drawn.spent(now, kPeriod) + (shape.gpus() * kOneGpu * shape.min_runtime.count()) <=
               settings.debug_allowance_per_day.count() * kOneGpu;
  }

 private:
  std::map<std::string, PersonIndex, std::less<>> people_;
  std::vector<Usage> drawn_;
};

}  // namespace bursar::core
