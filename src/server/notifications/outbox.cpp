#include "server/notifications/outbox.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <utility>

#include "os/log.hpp"
#include "server/runtime/tasks.hpp"

namespace bursar {
namespace {

constexpr std::int64_t kMostMessagesWaiting = 25'000;  // For each person: a start and an end for the largest array.
constexpr int kMessagesForEachSender = 20;
constexpr int kMostSendersForOne = 16;
constexpr int kMostSenders = 256;
constexpr Duration kMessagesKept = std::chrono::days{1};
constexpr Duration kFirstDeliveryPause = std::chrono::seconds{1};
constexpr Duration kLongestDeliveryPause = std::chrono::minutes{10};
constexpr int kMostPauseDoublings = 10;
constexpr int kFailuresToAlert = 3;

// Anyone may read an alert, and the rest of a URL is often its secret.
std::string receiver_of(const std::string& address) {
  return is_url(address) ? "webhook to " + WebhookAddress::parse(address).value_or(WebhookAddress{}).origin : "mail";
}

}  // namespace

void Outbox::load(Context& context) {
  ++generation_;
  queues_.clear();
  loads_.clear();
  senders_ = 0;
  turn_asked_ = false;
  last_id_ = std::max(last_id_, last_message_id(context.db()));
  for (const auto& [recipient, waiting] : count_messages(context.db())) count(recipient, waiting);
}

void Outbox::count(const Recipient& recipient, std::int64_t more) {
  queues_[recipient].waiting += more;
  loads_[recipient.person].waiting += more;
}

void Outbox::add(Context& context, const Recipient& recipient, std::string body) {
  if (loads_[recipient.person].waiting >= kMostMessagesWaiting) {
    note_trouble(context, recipient, "too many of one person's are waiting", true);
    return;
  }
  // Receivers tell a repeat by its id, so none is given again when the table has been empty.
  constexpr std::int64_t kIdsInMillisecond = 1000;
  last_id_ = std::max(last_id_ + 1, context.now().time_since_epoch().count() * kIdsInMillisecond);
  save_message(context.db(), recipient, {.id = last_id_, .body = std::move(body)}, context.now());
  count(recipient, 1);
  send_soon(context);
}

void Outbox::drop_all(Context& context, const Recipient& recipient) {
  count(recipient, -drop_messages_before(context.db(), recipient, kNever));
  queues_.at(recipient).sender.request_stop();
}

void Outbox::send_soon(Context& context) {
  if (std::exchange(turn_asked_, true)) return;
  context.later(Duration{}, [this](Context& later) { send_those_due(later); });
}

void Outbox::send_those_due(Context& context) {
  turn_asked_ = false;
  std::erase_if(queues_, [](const auto& each) { return each.second.waiting == 0 && !each.second.sending; });
  std::erase_if(loads_, [](const auto& each) { return each.second.waiting == 0 && each.second.senders == 0; });
  // Addresses that are failing take the threads that are left over.
  for (const bool failing : {false, true}) {
    for (auto& [recipient, queue] : queues_) {
      if (queue.sending || queue.next_try > context.now() || (queue.failures > 0) != failing) continue;
      int& own_senders = loads_[recipient.person].senders;
      const int divisor = failing ? 2 : 1;
      if (own_senders >= kMostSendersForOne / divisor || senders_ >= kMostSenders / divisor) continue;
      queue.sending = true;
      ++own_senders;
      ++senders_;
      context.after_commit(
          [this, to = recipient, messages = first_messages(context.db(), recipient, kMessagesForEachSender)] {
            start_sender(to, messages);
          });
    }
  }
}

void Outbox::start_sender(const Recipient& recipient, std::vector<StoredMessage> messages) {
  const auto report = [this, generation = generation_](std::function<void(Context&)> task) {
    tasks_.post([this, generation, task = std::move(task)](Context& context) {
      if (generation == generation_) task(context);
    });
  };
  queues_.at(recipient).sender =
      std::jthread{[this, report, recipient, messages = std::move(messages)](const std::stop_token& stop) {
        WebClient client;
        for (const StoredMessage& message : messages) {
          const auto failure = deliver(*settings_.get(), client, recipient.address, message, stop);
          if (stop.stop_requested()) break;
          report([this, recipient, id = message.id, failure](Context& context) {
            settle(context, recipient, id, failure);
          });
          if (failure && failure->worth_retrying) break;
        }
        report([this, recipient](Context& context) { end_sender(context, recipient); });
      }};
}

void Outbox::settle(Context& context, const Recipient& recipient, std::int64_t message,
                    const std::optional<DeliveryFailure>& failure) {
  Queue& queue = queues_.at(recipient);
  if (!failure || !failure->worth_retrying) {
    queue.failures = 0;
    count(recipient, -drop_message(context.db(), message));
    note_trouble(context, recipient, failure ? failure->cause : "", true);
    return;
  }
  const Duration pause = kFirstDeliveryPause * (1 << std::min(queue.failures++, kMostPauseDoublings));
  queue.next_try = context.now() + std::min(std::max(pause, failure->pause), kLongestDeliveryPause);
  // One failure is not enough, or a server that was down for a day would give up at its first try.
  const bool lasting = queue.failures >= kFailuresToAlert;
  const std::int64_t expired =
      lasting ? drop_messages_before(context.db(), recipient, context.now() - kMessagesKept) : 0;
  count(recipient, -expired);
  if (lasting) note_trouble(context, recipient, failure->cause, expired > 0);
}

void Outbox::end_sender(Context& context, const Recipient& recipient) {
  Queue& queue = queues_.at(recipient);
  queue.sending = false;
  queue.sender = {};
  --loads_.at(recipient.person).senders;
  --senders_;
  send_soon(context);
}

// No cause means that a message has arrived.
void Outbox::note_trouble(Context& context, const Recipient& recipient, const std::string& cause, bool dropped) {
  const std::string receiver = receiver_of(recipient.address);
  const std::string trouble =
      cause.empty() ? "" : fmt::format("{}: {}", dropped ? "was dropped" : "is still waiting", cause);
  save_trouble(context.db(), recipient, trouble);
  if (std::exchange(alerts_[receiver], trouble) != trouble && !trouble.empty())
    log_warning("a {} {}", receiver, trouble);
}

std::int64_t Outbox::waiting_for(const Recipient& recipient) const {
  const auto queue = queues_.find(recipient);
  return queue == queues_.end() ? 0 : queue->second.waiting;
}

void Outbox::add_alerts(std::vector<std::string>& alerts) const {
  for (const auto& [receiver, trouble] : alerts_) {
    if (!trouble.empty()) alerts.push_back(fmt::format("the last {} {}", receiver, trouble));
  }
}

}  // namespace bursar
