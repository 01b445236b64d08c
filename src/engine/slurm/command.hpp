#pragma once

#include <algorithm>
#include <chrono>
#include <string>
#include <vector>

#include "core/units.hpp"

namespace bursar {

// A change to Slurm: scontrol, scancel or sacctmgr, and its arguments. Whether it worked is read from the next
// snapshot.
using SlurmCommand = std::vector<std::string>;
using SlurmCommands = std::vector<SlurmCommand>;

inline void append(SlurmCommands& commands, const SlurmCommands& more) {
  commands.insert(commands.end(), more.begin(), more.end());
}

// Lets new commands through at once, and the same ones again after longer and longer pauses.
class Pacer {
 public:
  bool allows(const SlurmCommands& commands, Time now) {
    if (commands == last_ && now < next_) return false;
    repeats_ = commands == last_ ? repeats_ + 1 : 0;
    next_ = now + std::min(kLongestPause, kPauseStep * repeats_ * repeats_);
    last_ = commands;
    return true;
  }

  [[nodiscard]] Time next() const { return next_; }

 private:
  static constexpr Duration kPauseStep = std::chrono::milliseconds{10};
  static constexpr Duration kLongestPause = std::chrono::seconds{30};

  SlurmCommands last_;
  Time next_;
  int repeats_ = 0;
};

}  // namespace bursar
