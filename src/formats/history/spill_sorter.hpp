#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <queue>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

namespace bursar::history {

// A nameless file in TMPDIR.
class SpillFile {
 public:
  SpillFile();
  SpillFile(const SpillFile&) = delete;
  SpillFile& operator=(const SpillFile&) = delete;
  ~SpillFile();

  void append(std::span<const std::byte> bytes) const;
  void read(std::uint64_t offset, std::span<std::byte> bytes) const;

 private:
  int descriptor_ = -1;
};

// Sorts any number of items in a few megabytes: full batches wait on disk, and are merged at the end.
template <typename Item, typename Before = std::less<>>
  requires std::is_trivially_copyable_v<Item>
class SpillSorter {
 public:
  void add(const Item& item) {
    batch_.push_back(item);
    if (batch_.size() == kBatch) spill();
  }

  // Hands over every item in order, once.
  void drain(const std::function<void(const Item&)>& take) {
    if (file_) {
      spill();
      batch_.shrink_to_fit();
      merge(take);
      file_.reset();
    } else {
      std::ranges::sort(batch_, Before{});
      for (const Item& item : std::exchange(batch_, {})) take(item);
    }
  }

 private:
  static constexpr std::size_t kBatch = (std::size_t{4} << 20U) / sizeof(Item);
  static constexpr std::size_t kReadAhead = (std::size_t{16} << 10U) / sizeof(Item);

  struct Cursor {
    std::size_t next = 0;  // In the file, counted in items.
    std::size_t end = 0;
    std::vector<Item> ahead;  // Last first.
  };

  void spill() {
    if (!file_) file_ = std::make_unique<SpillFile>();
    std::ranges::sort(batch_, Before{});
    file_->append(std::as_bytes(std::span{batch_}));
    const std::size_t begin = cursors_.empty() ? 0 : cursors_.back().end;
    cursors_.push_back({.next = begin, .end = begin + batch_.size(), .ahead = {}});
    batch_.clear();
  }

  bool has_more(Cursor& cursor) {
    if (cursor.ahead.empty() && cursor.next < cursor.end) {
      cursor.ahead.resize(std::min(kReadAhead, cursor.end - cursor.next));
      file_->read(cursor.next * sizeof(Item), std::as_writable_bytes(std::span{cursor.ahead}));
      cursor.next += cursor.ahead.size();
      std::ranges::reverse(cursor.ahead);
    }
    return !cursor.ahead.empty();
  }

  void merge(const std::function<void(const Item&)>& take) {
    const auto later = [](const Cursor* left, const Cursor* right) {
      return Before{}(right->ahead.back(), left->ahead.back());
    };
    std::priority_queue<Cursor*, std::vector<Cursor*>, decltype(later)> heads;
    for (Cursor& cursor : cursors_) {
      if (has_more(cursor)) heads.push(&cursor);
    }
    while (!heads.empty()) {
      Cursor* first = heads.top();
      heads.pop();
      take(first->ahead.back());
      first->ahead.pop_back();
      if (has_more(*first)) heads.push(first);
    }
    cursors_.clear();
  }

  std::vector<Item> batch_;
  std::unique_ptr<SpillFile> file_;
  std::vector<Cursor> cursors_;
};

}  // namespace bursar::history
