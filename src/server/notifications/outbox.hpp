#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "server/base/configuration.hpp"
#include "server/notifications/delivery.hpp"

namespace bursar {

class Context;
class Tasks;

// Messages wait in the store from the commit that caused them until they have arrived, so a crash may repeat one and
// loses none. Each recipient's go in order, on a thread that lasts while it has some to send. For the control thread.
class Outbox {
 public:
  Outbox(Tasks& tasks, Setting<NotificationSettings> settings) : tasks_{tasks}, settings_{std::move(settings)} {}

  void load(Context& context);
  void stop() { queues_.clear(); }

  void add(Context& context, const Recipient& recipient, std::string body);
  void drop_all(Context& context, const Recipient& recipient);
  void send_those_due(Context& context);

  [[nodiscard]] std::int64_t waiting_for(const Recipient& recipient) const;
  void add_alerts(std::vector<std::string>& alerts) const;

 private:
  struct Queue {
    std::int64_t waiting = 0;
    int failures = 0;  // In a row.
    Time next_try;
    bool sending = false;
    std::jthread sender;
  };

  struct Load {
    std::int64_t waiting = 0;
    int senders = 0;
  };

  void send_soon(Context& context);
  void start_sender(const Recipient& recipient, std::vector<StoredMessage> messages);
  void settle(Context& context, const Recipient& recipient, std::int64_t message,
              const std::optional<DeliveryFailure>& failure);
  void end_sender(Context& context, const Recipient& recipient);
  void count(const Recipient& recipient, std::int64_t more);
  void note_trouble(Context& context, const Recipient& recipient, const std::string& cause, bool dropped);

  Tasks& tasks_;
  Setting<NotificationSettings> settings_;
  std::map<Recipient, Queue> queues_;
  std::map<std::string, Load> loads_;          // By person.
  std::map<std::string, std::string> alerts_;  // By the receiver's origin.
  std::int64_t last_id_ = 0;
  std::uint64_t generation_ = 0;  // What a sender reports after a new load is not heeded.
  int senders_ = 0;
  bool turn_asked_ = false;
};

}  // namespace bursar
