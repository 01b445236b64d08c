#include "engine/kubernetes/client/writer.hpp"

#include <fmt/core.h>

#include <chrono>
#include <utility>

#include "os/log.hpp"

namespace bursar::kube {
namespace {

constexpr int kWriters = 8;
constexpr Duration kRepeatAfterSuccess = std::chrono::seconds{5};  // Time for the watch to show it.
constexpr Duration kRepeatAfterFailure = std::chrono::seconds{2};
constexpr Duration kBetweenWaitingRemarks = std::chrono::milliseconds{40};  // A deep queue must not crowd out starts.
constexpr int kRemarkAttempts = 10;

void send_remark(Connection& connection, const Remark& remark) {
  const Write event = post_event(remark, wall_now());
  Answer answer = connection.send(event);
  for (int attempt = 1; attempt < kRemarkAttempts && answer.transient(); ++attempt) {
    if (!pause_for(kRepeatAfterFailure, connection.stop())) return;
    answer = connection.send(event);
  }
  if (!answer.ok()) log_warning("cannot post an Event on {}: {}", remark.about.path(), answer.problem);
}

}  // namespace

Writer::Writer(ApiIdentity& identity, std::function<void(std::string)> troubled)
    : troubled_{std::move(troubled)},
      writers_{identity, kWriters},
      remarkers_{identity, 1},
      slow_remarkers_{identity, 1} {}

void Writer::send(Write write) {
  std::string key = fmt::format("{} {} {}", write.method, write.path, write.body);
  const Time now = steady_now();
  const std::scoped_lock lock{mutex_};
  if (now - swept_at_ > kRepeatAfterSuccess) {
    std::erase_if(not_before_, [&](const auto& entry) { return entry.second <= now; });
    swept_at_ = now;
  }
  Time& not_before = not_before_[key];
  if (now < not_before) return;
  not_before = kNever;
  const std::string object = write.path;
  writers_.post(object, [this, write = std::move(write), key = std::move(key)](Connection& connection) {
    deliver(connection, write, key);
  });
}

void Writer::deliver(Connection& connection, const Write& write, const std::string& key) {
  const Answer answer = connection.send(write);
  if (connection.stop().stop_requested()) return;
  // The object went or was replaced, which the watch is about to show.
  const bool overtaken = answer.status == Answer::kNotFound || answer.status == Answer::kConflict;
  const bool blocked = answer.transient() || answer.status == Answer::kForbidden;
  if (!answer.ok() && !overtaken && !blocked)
    log_warning("{} {} was refused: {}", write.method, write.path, answer.problem);
  log_debug("{} -> {}", key, answer.status);

  const std::scoped_lock lock{mutex_};
  not_before_[key] = steady_now() + (answer.ok() ? kRepeatAfterSuccess : kRepeatAfterFailure);
  if (blocked == !trouble_.empty()) return;
  trouble_ = blocked ? answer.problem : "";
  troubled_(trouble_);
}

void Writer::post(Remark remark) {
  const std::string uid = remark.about.uid;
  const std::scoped_lock lock{mutex_};
  if (!remark.can_wait) {
    if (remark.reason != "Note") waiting_.erase(uid);
    remarkers_.post(uid, [remark = std::move(remark)](Connection& connection) { send_remark(connection, remark); });
  } else if (waiting_.insert_or_assign(uid, std::move(remark)).second) {
    slow_remarkers_.post(uid, [this, uid](Connection& connection) { deliver_waiting(connection, uid); });
  }
}

void Writer::deliver_waiting(Connection& connection, const std::string& uid) {
  std::unique_lock lock{mutex_};
  const auto latest = waiting_.extract(uid);
  lock.unlock();
  if (latest.empty()) return;
  send_remark(connection, latest.mapped());
  pause_for(kBetweenWaitingRemarks, connection.stop());
}

}  // namespace bursar::kube
