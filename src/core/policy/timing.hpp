#pragma once

// The policy's own intervals. They follow the settings, so a window of minutes behaves like one of days.

#include <algorithm>
#include <cstddef>

#include "core/settings.hpp"

namespace bursar::core {

// How often waiting jobs are tried again when nothing has happened: 5 minutes of a week, in which a standing
// drifts by far less than the preemption margin.
inline Duration review_interval(const Settings& settings) {
  return std::max<Duration>(std::chrono::seconds{1}, settings.window / 2016);
}

// A review looks at every node, so on a large cluster a pass does only some, and leaves the rest to the next.
inline std::size_t reviews_in_pass(std::size_t nodes) { return 2 + (20'000 / (nodes + 1)); }

// What is due and could not be done in this pass is tried again in a second.
inline Time next_try(Time now, Time due) { return due > now ? due : now + std::chrono::seconds{1}; }

// 30 seconds of 15 minutes.
inline Duration lane_patience(const Settings& settings) { return settings.debug_min_runtime / 30; }

// 30 minutes of a week.
inline Duration pause_after_stop(const Settings& settings) { return 6 * review_interval(settings); }

// A job whose minimum runtime is at most an hour gives its nodes back too soon to be worth gathering them twice.
inline Duration brief_stay(const Settings& settings) { return 4 * settings.debug_min_runtime; }

// How long a large job heads its budget before the budget saves up for it: 4 hours.
inline Duration saving_after(const Settings& settings) { return 4 * settings.book_after; }

// How long a one-node job waits before other budgets' jobs give way to it: 8 hours.
inline Duration overdue_after(const Settings& settings) { return 8 * settings.book_after; }

}  // namespace bursar::core
