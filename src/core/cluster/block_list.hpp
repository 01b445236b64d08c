#pragma once

#include <cstddef>
#include <ranges>
#include <vector>

namespace bursar::core {

// A list that grows in blocks, so that it never stops to move all its items. Finding one costs a shift and two loads,
// where a deque's divides.
template <typename T>
class BlockList {
 public:
  [[nodiscard]] std::size_t size() const {
    return blocks_.empty() ? 0 : ((blocks_.size() - 1) * kBlock) + blocks_.back().size();
  }
  [[nodiscard]] const T& operator[](std::size_t index) const { return blocks_[index / kBlock][index % kBlock]; }
  [[nodiscard]] T& operator[](std::size_t index) { return blocks_[index / kBlock][index % kBlock]; }
  [[nodiscard]] auto all() const { return blocks_ | std::views::join; }

  void emplace_back() {
    if (blocks_.empty() || blocks_.back().size() == kBlock) blocks_.emplace_back();
    blocks_.back().reserve(kBlock);
    blocks_.back().emplace_back();
  }

 private:
  static constexpr std::size_t kBlock = 256;

  std::vector<std::vector<T>> blocks_;
};

}  // namespace bursar::core
