#include "server/control/leadership.hpp"

#include <fmt/core.h>

#include <sstream>
#include <string>

#include "store/facts.hpp"

namespace bursar {
namespace {

constexpr Duration kRenewal = std::chrono::seconds{1};
constexpr Duration kLease = kLeaderSilence - std::chrono::seconds{1};
constexpr Duration kIdleMarkPeriod = std::chrono::hours{1};  // Or idleness would pass for a gap after a reboot.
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
  std::istringstream eras{fact(db, "clock_eras").value_or("")};
  while (eras >> reached >> skew) mark.eras.push_back({.until = Time{Duration{reached}}, .skew = Duration{skew}});
  return mark;
}

void save_eras(Database& db, const std::vector<ClockEra>& eras) {
  std::string text;
  for (const auto& [until, skew] : eras) text += fmt::format("{} {} ", until.time_since_epoch().count(), skew.count());
  if (!text.empty()) save_fact(db, "clock_eras", text);
}

}  // namespace

bool Leadership::take() {
  if (!db_) db_ = open_(binding_.access());
  binding_.check(*db_);
  if (!db_->try_lead()) return false;
  binding_.bind(*db_);
  if (const std::optional<ClockMark> mark = stored_clock(*db_)) clock_.resume(*mark);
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
  if (clock_.follow_wall() || clock_.now() - clock_saved_ >= (wrote ? kClockMarkPeriod : kIdleMarkPeriod)) save_clock();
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
  if (clock_saved_ == Time{}) save_eras(*db_, mark.eras);
  save_fact(*db_, "clock",
            fmt::format("{} {} {} {}", mark.offset.count(), mark.skew.count(), mark.reached.time_since_epoch().count(),
                        mark.boot_id));
  clock_saved_ = mark.reached;
}

}  // namespace bursar
