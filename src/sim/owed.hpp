#pragma once

#include <algorithm>
#include <chrono>

#include "core/units.hpp"

namespace bursar {

// What a budget was owed: its allotment, capped hour by hour at what its funded jobs asked for. Calls
// `visit(owed)` for each hour. Hours are the clock's, so that two periods add up to the period of both.
template <typename Allotted, typename Asked, typename Visit>
void for_each_hour_owed(Time from, Time to, Allotted allotted, Asked asked, Visit visit) {
  for (Time begin = from, end; begin < to; begin = end) {
    end = std::min<Time>(to, std::chrono::floor<std::chrono::hours>(begin) + std::chrono::hours{1});
    visit(std::min(allotted(begin, end), asked(begin, end)));
  }
}

}  // namespace bursar
