#pragma once

#include <boost/container/small_vector.hpp>
#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "core/ledger/level.hpp"
#include "core/units.hpp"

namespace bursar::core {

using AccountIndex = std::uint32_t;

// Exact, with no product that could overflow.
inline std::int64_t part_of(std::int64_t amount, Fraction fraction) {
  return (amount / kWhole * fraction) + (amount % kWhole * fraction / kWhole);
}

// Each account's fraction of a cluster over time. Accounts whose fractions are equal follow one series of steps, so a
// newcomer among a thousand equals adds one step, and not a thousand.
class ShareTable {
 public:
  using SeriesIndex = std::uint32_t;

  // When a change is made. What lies a whole window before it may be forgotten.
  struct Moment {
    Time time;
    Duration window;
    const Level& in_service;
  };

  struct Change {
    AccountIndex account = 0;
    Fraction fraction = 0;
  };

  struct Allotted {
    Charge charge = 0;
    Duration funded{};  // For how long there was a share.
  };

  void resize(std::size_t accounts) { accounts_.resize(accounts); }

  void set(std::span<const Change> changes, const Moment& moment);  // Each names another account, and a new fraction.
  void replace(const std::map<Fraction, Fraction>& fractions, const Moment& moment);  // For all that have one of them.

  // To rebuild a stored past. An account follows nothing from `since` on but the series that was named last.
  SeriesIndex open_series();
  void extend(SeriesIndex index, Fraction fraction, const Moment& moment);
  void follow(AccountIndex account, SeriesIndex index, Time since);

  [[nodiscard]] Fraction fraction(AccountIndex account) const { return series_[present_series(account)].fraction; }
  [[nodiscard]] Allotted allotted(AccountIndex account, Time begin, Time end, const Level& in_service) const;

 private:
  static constexpr SeriesIndex kNoShare = 0;  // For accounts that have never had one. It has no steps.

  struct Step {
    Time time;
    Fraction fraction = 0;
    // Sums over the steps before it, of which only differences mean anything. They may wrap.
    std::uint64_t allotted = 0;
    Duration funded{};
  };

  struct Series {
    std::vector<Step> steps;
    Fraction fraction = 0;  // The last step's.
    std::size_t followers = 0;
    std::size_t spans = 0;  // Past ones too.

    void add_to(Allotted& sum, Time begin, Time end, const Level& in_service) const;
  };

  struct Span {
    Time since;
    SeriesIndex series = kNoShare;
  };

  [[nodiscard]] SeriesIndex present_series(AccountIndex account) const {
    return accounts_[account].empty() ? kNoShare : accounts_[account].back().series;
  }
  void forget_spans(AccountIndex account, Time before);

  std::vector<Series> series_{1};
  std::vector<SeriesIndex> vacant_;
  std::vector<boost::container::small_vector<Span, 1>> accounts_;
};

}  // namespace bursar::core
