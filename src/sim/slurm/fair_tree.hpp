#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string_view>
#include <utility>
#include <vector>

#include "sim/scenario.hpp"

namespace bursar::slurm_model {

// Slurm's Fair Tree. Budgets are its accounts, and each person in a budget is a user association with one share.
class FairTree {
 public:
  using Association = std::uint32_t;

  FairTree(const Scenario& scenario, std::string_view cluster);

  [[nodiscard]] Association association_of(const JobRequest& job) const { return users_.at({job.budget, job.person}); }
  [[nodiscard]] double factor(Association user) const { return entries_[user].factor; }  // From 1 down.

  void charge(Association user, double gpu_seconds);
  void decay(Duration elapsed);
  void rank();

 private:
  static constexpr Association kRoot = 0;

  struct Entry {
    Association parent = kRoot;
    bool is_user = false;
    double shares = 0;  // As a part of its siblings'.
    double usage = 0;
    double level = 0;
    double factor = 1;
    std::vector<Association> children;
  };

  Association add(Association parent, bool is_user, double shares);
  void rank_among(std::vector<Association> siblings, bool tied_with_last);

  std::vector<Entry> entries_{1};
  std::map<std::pair<BudgetId, std::string_view>, Association> users_;
  std::size_t users_left_ = 0;  // While ranking.
  std::size_t rank_ = 0;
};

}  // namespace bursar::slurm_model
