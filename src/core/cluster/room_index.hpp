#pragma once

#include <array>
#include <bit>
#include <boost/container/small_vector.hpp>
#include <cstdint>
#include <vector>

#include "core/cluster/live_job.hpp"

namespace bursar::core {

// Some of a cluster's nodes, a bit for each.
class NodeSet {
 public:
  explicit NodeSet(std::size_t nodes) : words_((nodes / kWordBits) + 1) {}

  void insert(NodeIndex node) {
    std::uint64_t& word = words_[node / kWordBits];
    size_ += (word & bit_of(node)) == 0 ? 1 : 0;
    word |= bit_of(node);
  }
  [[nodiscard]] int size() const { return size_; }

 private:
  static constexpr std::size_t kWordBits = 64;
  static std::uint64_t bit_of(NodeIndex node) { return std::uint64_t{1} << (node % kWordBits); }

  boost::container::small_vector<std::uint64_t, 32> words_;
  int size_ = 0;
  friend class RoomIndex;
};

// How many nodes have a given number of GPUs to offer. Large numbers share the last bin.
class RoomCounts {
 public:
  static constexpr int kBins = 17;
  static constexpr std::size_t bin_of(int gpus) { return static_cast<std::size_t>(std::clamp(gpus, 0, kBins - 1)); }

  void add(int gpus, int nodes) {
    for (std::size_t bin = 0; bin <= bin_of(gpus); ++bin) at_least_[bin] += nodes;
  }
  [[nodiscard]] int at_least(int gpus) const { return at_least_[bin_of(gpus)]; }

 private:
  std::array<int, kBins + 1> at_least_{};
  friend class RoomIndex;
};

// The nodes in service, filed by the GPUs that they offer, so that a search skips those that cannot help.
class RoomIndex {
 public:
  static constexpr int kAbsent = -1;

  // Files a node under `gpus`, which may be kAbsent.
  void file(NodeIndex node, int gpus) {
    if (node >= filed_.size()) {
      filed_.resize(node + 1, kAbsent);
      for (auto& bin : bins_) bin.resize((node / kWordBits) + 1);
    }
    if (filed_[node] == gpus) return;
    toggle(node, -1);
    filed_[node] = gpus;
    toggle(node, 1);
  }

  [[nodiscard]] const RoomCounts& counts() const { return counts_; }
  [[nodiscard]] int gpus() const { return gpus_; }
  [[nodiscard]] int gpus_on(NodeIndex node) const { return filed_[node]; }

  // Visits the nodes that may offer `gpus`, those with least first, until `visit` returns false.
  template <typename Visit>
  void scan(int gpus, Visit visit, const NodeSet* among = nullptr) const {
    for (std::size_t bin = RoomCounts::bin_of(gpus); bin < RoomCounts::kBins && counts_.at_least_[bin] > 0; ++bin) {
      if (counts_.at_least_[bin] == counts_.at_least_[bin + 1]) continue;
      for (std::size_t word = 0; word < bins_[bin].size(); ++word) {
        const std::uint64_t wanted = among == nullptr ? UINT64_MAX : among->words_[word];
        for (std::uint64_t bits = bins_[bin][word] & wanted; bits != 0; bits &= bits - 1) {
          if (!visit(static_cast<NodeIndex>((word * kWordBits) + std::countr_zero(bits)))) return;
        }
      }
    }
  }

 private:
  static constexpr std::size_t kWordBits = NodeSet::kWordBits;

  void toggle(NodeIndex node, int sign) {
    const int gpus = filed_[node];
    if (gpus == kAbsent) return;
    bins_[RoomCounts::bin_of(gpus)][node / kWordBits] ^= NodeSet::bit_of(node);
    counts_.add(gpus, sign);
    gpus_ += sign * gpus;
  }

  std::array<std::vector<std::uint64_t>, RoomCounts::kBins> bins_;
  std::vector<int> filed_;
  RoomCounts counts_;
  int gpus_ = 0;
};

}  // namespace bursar::core
