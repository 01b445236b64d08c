#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string_view>

#include "core/budget_tree.hpp"

namespace bursar::core {

// The shares of a tree that has only weights at its top, and no loans, as when each person has a budget of their own.
// There a budget's fraction follows from its weight alone, so a newcomer's effect needs no look at the others.
class FlatWeights {
 public:
  static std::optional<FlatWeights> of(const BudgetTree& tree, std::string_view cluster);  // Empty for any other tree.

  struct Dilution {
    Fraction newcomer = 0;
    std::map<Fraction, Fraction> others;  // What becomes of each fraction that changes.
  };
  // Changes nothing and is empty if the share is no weight, or if equal fractions would come to differ.
  std::optional<Dilution> add(Share share);

 private:
  std::set<std::int64_t> weights_;
  Wide total_ = 0;
};

}  // namespace bursar::core
