#include "server/control/leadership.hpp"

#include <fmt/core.h>

#include <sstream>
#include <string>

#include "store/facts.hpp"
#include "store/migrations.hpp"

namespace bursar {
namespace {

constexpr Duration kRenewal = std::chrono::seconds{1};
constexpr Duration kLease = kLeaderSilence - std::chrono::seconds{1};
constexpr std::size_t kProofBytes = std::size_t{256} << 10U;

std::optional<ClockMark> stored_clock(Database& db) {
  const std::optional<std::string> text = fact(db, "clock");
  if (!text) return std::nullopt;
  ClockMark mark;
  std::int64_t offset = 0;
  std::int64_t skew = 0;
  std::int64_t reached = 0;
  std::istringstream{*text} >> offset >> skew >> reached >> mark.boot_id;
  mark.offset = Duration{offset};
  mark.skew = Duration{skew};
  mark.reached = Time{Duration{reached}};
  return mark;
}

}  // namespace

bool Leadership::take() {
  // A store that vanishes is waited for: an empty one in its place would forget every running job.
  if (!db_) db_ = open_(has_led_ ? StoreAccess::write : StoreAccess::create);
  if (!db_->try_lead()) return false;
  if (has_led_ && stored_format(*db_) == 0) throw StoreError{"the store is empty: restore it from a backup"};
  migrate(*db_);
  if (const std::optional<ClockMark> mark = stored_clock(*db_)) clock_.resume(*mark);
  has_led_ = true;
  leading_ = true;
  renewed_ = {};
  clock_saved_ = {};
  writes_committed_ = 0;
  renew();
  return true;
}

void Leadership::give_up() noexcept {
  lease_ = Time{};
  leading_ = false;
  db_.reset();
}

void Leadership::renew() {
  const Time asked = clock_.now();
  if (asked - renewed_ < kRenewal) return;
  db_->check_alive();
  renewed_ = asked;
  lease_ = shared_ ? asked + kLease : kNever;
}

void Leadership::commit() {
  const bool wrote = db_->writes() != writes_committed_;
  if (clock_.follow_wall() || (wrote && clock_.now() - clock_saved_ >= kRenewal)) save_clock();
  db_->commit();
  writes_committed_ = db_->writes();
}

void Leadership::prove_writable() {
  save_fact(*db_, "proof", std::string(kProofBytes, 'x'));
  db_->commit();
  save_fact(*db_, "proof", "");
  db_->commit();
}

void Leadership::save_clock() {
  const ClockMark mark = clock_.mark();
  save_fact(*db_, "clock",
            fmt::format("{} {} {} {}", mark.offset.count(), mark.skew.count(), mark.reached.time_since_epoch().count(),
                        mark.boot_id));
  clock_saved_ = mark.reached;
}

}  // namespace bursar
