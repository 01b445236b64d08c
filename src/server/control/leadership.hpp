#pragma once

#include <atomic>
#include <functional>
#include <memory>

#include "server/base/clock.hpp"
#include "store/binding.hpp"
#include "store/open.hpp"

namespace bursar {

// The one connection that may write to the store, and the clock that is kept there.
class Leadership {
 public:
  using Open = std::function<std::unique_ptr<Database>(StoreAccess)>;

  // A store that is `shared` may pass to another server while this one still runs.
  Leadership(Open open, StoreBinding binding, bool shared, Clock& clock)
      : open_{std::move(open)}, binding_{std::move(binding)}, shared_{shared}, clock_{clock} {}

  // False while another server leads. Otherwise the store is migrated, and the clock goes on from it.
  bool take();
  void give_up() noexcept;

  [[nodiscard]] bool leading() const { return leading_; }
  [[nodiscard]] Database& db() const { return *db_; }

  // Whether no other server can have taken over yet. Any thread may ask.
  [[nodiscard]] bool may_act() const { return clock_.now() < lease_.load(); }

  // These throw StoreError when they fail.
  void renew();           // Does nothing if it was done a moment ago.
  void commit();          // With the clock's mark, when that is due.
  void prove_writable();  // With more than a batch needs, so that a nearly full disk does not pass.

 private:
  void save_clock();

  Open open_;
  StoreBinding binding_;
  bool shared_;
  Clock& clock_;
  std::unique_ptr<Database> db_;
  bool leading_ = false;
  std::atomic<Time> lease_;
  Time renewed_;
  Time clock_saved_;
  std::uint64_t writes_committed_ = 0;
};

}  // namespace bursar
