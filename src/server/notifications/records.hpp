#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "server/jobs/job.hpp"
#include "server/notifications/message.hpp"
#include "store/database.hpp"

namespace bursar {

// Each has a queue of its own, so two people who share an address do not wait for each other.
struct Recipient {
  std::string person;
  std::string address;

  auto operator<=>(const Recipient&) const = default;
};

struct Subscription {
  std::string address;
  MessageFormat format = MessageFormat::mail;
  Topics topics;
};

using Subscriptions = std::map<std::string, std::vector<Subscription>, std::less<>>;  // By person.

Subscriptions load_subscriptions(Database& db);
void save_subscriptions(Database& db, const std::string& person, const std::vector<Subscription>& all);
std::string trouble_of(Database& db, const Recipient& recipient);
void save_trouble(Database& db, const Recipient& recipient, const std::string& trouble);  // If it is a subscription.

struct StoredMessage {
  std::int64_t id = 0;
  std::string body;
};

std::map<Recipient, std::int64_t> count_messages(Database& db);
std::int64_t last_message_id(Database& db);
void save_message(Database& db, const Recipient& recipient, const StoredMessage& message, Time now);
std::vector<StoredMessage> first_messages(Database& db, const Recipient& recipient, int most);
// These return how many there were.
std::int64_t drop_message(Database& db, std::int64_t id);
std::int64_t drop_messages_before(Database& db, const Recipient& recipient, Time made);

// The rest is about the array that this job is in, whether bursar or its engine made that.

bool note_first_in_array(Database& db, const Job& job, Topic topic);  // False if one was noted before.
void forget_array_events(Database& db, const Job& job);
bool engine_array_has_live_jobs(Database& db, const Job& job);

struct ArrayOutcome {
  JobId first{};
  std::map<JobState, std::size_t> jobs;
  std::map<EndCause, std::size_t> causes;
  std::size_t preemptions = 0;
  std::vector<JobId> first_failed;
};

ArrayOutcome outcome_of_array(Database& db, const Job& job, int most_failed);

}  // namespace bursar
