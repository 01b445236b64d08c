#pragma once

#include <boost/container/flat_set.hpp>
#include <cstdint>
#include <utility>
#include <vector>

#include "core/ledger/ledger.hpp"

namespace bursar::core {

using Accounts = boost::container::flat_set<AccountIndex>;
inline constexpr AccountIndex kRoot = UINT32_MAX;

// Some budgets and the subtrees above them, each with a value, so that a search can skip a subtree whole.
template <typename Value, typename Digest>
class AccountTree {
 public:
  [[nodiscard]] const Accounts& budgets() const { return budgets_; }
  [[nodiscard]] bool has_place_for(AccountIndex account) const { return place_of(account) < branches_.size(); }
  [[nodiscard]] const Accounts& children(AccountIndex account) const { return branch(account).children; }
  [[nodiscard]] AccountIndex parent(AccountIndex account) const { return branch(account).parent; }
  [[nodiscard]] const Value& operator[](AccountIndex account) const { return branch(account).value; }
  [[nodiscard]] Value& operator[](AccountIndex account) { return branch(account).value; }

  void insert(const Ledger& ledger, AccountIndex budget) {
    if (budgets_.insert(budget).second) link(ledger, budget);
  }

  // The subtrees that it leaves empty go too. All keep their values, and their way up.
  void erase(AccountIndex budget) {
    budgets_.erase(budget);
    for (AccountIndex empty = budget; empty != kRoot && children(empty).empty(); empty = parent(empty))
      branch(parent(empty)).children.erase(empty);
    outdate(budget);
  }

  // After budgets have moved. Only they keep their values.
  void follow(const Ledger& ledger) {
    for (std::size_t place = 0; place < branches_.size(); ++place) {
      if (!budgets_.contains(static_cast<AccountIndex>(place - 1))) branches_[place] = {};
    }
    for (const AccountIndex budget : budgets_) link(ledger, budget);
  }

  // What `make` works out from the gauges and values in a subtree. It is kept until one of those gauges changes, a
  // budget comes or goes, or it is outdated.
  const Digest& digest(const Ledger& ledger, AccountIndex subtree, const auto& make) const {
    const Branch& known = branch(subtree);
    if (known.digested_in < ledger.changed_in(subtree)) {
      known.digest = make();
      known.digested_in = ledger.version();
    }
    return known.digest;
  }
  void outdate(AccountIndex account) {
    for (; account != kRoot; account = parent(account)) branch(account).digested_in = 0;
  }

 private:
  struct Branch {
    AccountIndex parent = kRoot;
    mutable Digest digest{};
    mutable std::uint64_t digested_in = 0;
    Value value;
    Accounts children;
  };

  static AccountIndex place_of(AccountIndex account) { return account + 1; }  // The root's wraps round to the first.
  [[nodiscard]] const Branch& branch(AccountIndex account) const { return branches_[place_of(account)]; }
  Branch& branch(AccountIndex account) { return branches_[place_of(account)]; }

  void link(const Ledger& ledger, AccountIndex budget) {
    branches_.resize(ledger.size() + 1);
    AccountIndex above = kRoot;
    for (const AccountIndex level : ledger[budget].path) {
      branch(above).children.insert(level);
      branch(level).parent = std::exchange(above, level);
    }
    outdate(budget);
  }

  std::vector<Branch> branches_{1};
  Accounts budgets_;
};

}  // namespace bursar::core
