#include "core/ledger/flat_weights.hpp"

namespace bursar::core {

std::optional<FlatWeights> FlatWeights::of(const BudgetTree& tree, std::string_view cluster) {
  if (!tree.loans().empty()) return std::nullopt;
  FlatWeights flat;
  for (const Budget& budget : tree.budgets()) {
    const Share share = budget.allocation_on(cluster).share;
    if (budget.retired || share.millionths == 0) continue;
    if (share.percent || !parent_path(budget.path).empty()) return std::nullopt;
    flat.weights_.insert(share.millionths);
    flat.total_ += share.millionths;
  }
  return flat;
}

std::optional<FlatWeights::Dilution> FlatWeights::add(Share share) {
  if (share.percent || share.millionths == 0) return std::nullopt;
  const auto fraction = [](Wide weight, Wide total) { return static_cast<Fraction>(kWhole * weight / total); };
  const Wide grown = total_ + share.millionths;
  Dilution dilution{.newcomer = fraction(share.millionths, grown)};
  for (const std::int64_t weight : weights_) {
    const Fraction after = fraction(weight, grown);
    if (dilution.others.try_emplace(fraction(weight, total_), after).first->second != after) return std::nullopt;
  }
  std::erase_if(dilution.others, [](const auto& change) { return change.first == change.second; });
  weights_.insert(share.millionths);
  total_ = grown;
  return dilution;
}

}  // namespace bursar::core
