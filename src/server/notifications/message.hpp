#pragma once

// What is said, and how each kind of receiver is sent it. All of this is pure.

#include <boost/json/object.hpp>
#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "core/reasons.hpp"
#include "server/notifications/address.hpp"

namespace bursar {

// What one may ask to be told of. The names are stored, and part of the API.
BOOST_DEFINE_FIXED_ENUM_CLASS(Topic, std::uint8_t, started, preempted, idle, completed, failed, time_limit, cancelled)

using Topics = std::set<Topic>;

// To its owner, a node's failure and an administrator's stop are as much a preemption as any.
constexpr bool is_unasked(StopCause cause) {
  return is_preemption(cause) || cause == StopCause::node_failed || cause == StopCause::administrator;
}

// `ended` and `all` stand for several. Throws InputError for another name.
Topics topics_named(const std::vector<std::string>& names);
std::vector<std::string> names_of(const Topics& topics);

struct Message {
  std::string subject;  // These two may hold anything that a user wrote.
  std::vector<std::string> lines;
  boost::json::object data;  // For a program. Its `text` has nothing that a user wrote.
};

// One line that still reads the same, but in which no chat or mail program finds a mention, a link or markup for one.
std::string inert_text(std::string_view text);

struct MailHeaders {
  std::string from;  // Empty to leave it to sendmail.
  std::string to;
};

std::string mail_text(const Message& message, const MailHeaders& headers);
std::string post_body(const Message& message, MessageFormat format);

}  // namespace bursar
