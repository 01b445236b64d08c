#include "server/notifications/message.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "formats/base64.hpp"
#include "formats/json.hpp"
#include "formats/text.hpp"

namespace bursar {
namespace {

constexpr std::size_t kLongestMessageLine =
    300;  // So that seven fit in a message to Discord, and one in a line of mail.
constexpr std::size_t kLongestDiscordText = 1990;

bool continues_character(char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80U; }

std::string_view first_bytes(std::string_view text, std::size_t most) {
  if (text.size() <= most) return text;
  while (most > 0 && continues_character(text[most])) --most;
  return text.substr(0, most);
}

std::string shortened(std::string_view text, std::size_t most) {
  return text.size() <= most ? std::string{text} : fmt::format("{}…", first_bytes(text, most));
}

std::vector<std::string> inert_lines(const Message& message) {
  std::vector<std::string> lines{inert_text(message.subject)};
  for (const std::string& line : message.lines) lines.push_back(inert_text(line));
  return lines;
}

std::string inert_body(const Message& message) { return fmt::to_string(fmt::join(inert_lines(message), "\n")); }

// RFC 2047, unless it is plain. "=?" would be taken for the start of such a word.
std::string header_text(std::string_view text) {
  constexpr std::size_t kBytesInWord = 39;  // With "Subject: ", 76 columns.
  const bool ascii = std::ranges::all_of(text, [](char each) { return static_cast<unsigned char>(each) < 0x80U; });
  if (ascii && !text.contains("=?")) return std::string{text};
  std::vector<std::string> words;
  while (!text.empty()) {
    const std::string_view part = first_bytes(text, kBytesInWord);
    words.push_back(fmt::format("=?UTF-8?B?{}?=", to_base64(part)));
    text.remove_prefix(part.size());
  }
  return fmt::to_string(fmt::join(words, "\n "));
}

json::object slack_post(const Message& message) {
  return {{"text", fmt::to_string(fmt::join(split(inert_body(message), '&'), "&amp;"))},
          {"mrkdwn", false},
          {"unfurl_links", false}};
}

json::object discord_post(const Message& message) {
  std::string content;
  for (const char each : inert_body(message)) {
    if (std::string_view{"\\*_~|#"}.contains(each)) content += '\\';
    content += each;
  }
  json::object mentions;
  mentions["parse"].emplace_array();
  return {{"content", shortened(content, kLongestDiscordText)}, {"allowed_mentions", std::move(mentions)}};
}

// An Adaptive Card. Unlike a TextBlock, a TextRun is not read as Markdown.
json::object teams_post(const Message& message) {
  json::array blocks;
  for (const std::string& line : inert_lines(message)) {
    json::object block{{"type", "RichTextBlock"}};
    block["inlines"].emplace_array().push_back(
        json::object{{"type", "TextRun"}, {"text", line}, {"weight", blocks.empty() ? "Bolder" : "Default"}});
    blocks.push_back(std::move(block));
  }
  json::object card{{"type", "AdaptiveCard"}, {"version", "1.2"}, {"body", std::move(blocks)}};
  json::object post{{"type", "message"}};
  post["attachments"].emplace_array().push_back(
      json::object{{"contentType", "application/vnd.microsoft.card.adaptive"}, {"content", std::move(card)}});
  return post;
}

}  // namespace

Topics topics_named(const std::vector<std::string>& names) {
  Topics topics;
  for (const std::string& name : names) {
    if (name == "ended" || name == "all") topics.insert({Topic::completed, Topic::failed, Topic::cancelled});
    if (name == "all") topics.insert({Topic::started, Topic::preempted, Topic::idle});
    if (const std::optional<Topic> topic = enum_named<Topic>(name)) {
      topics.insert(*topic);
    } else if (name != "ended" && name != "all") {
      throw InputError{
          fmt::format("{} is not an event: choose from started, preempted, idle, completed, failed, time_limit, "
                      "cancelled, ended and all",
                      in_quotes(name))};
    }
  }
  return topics;
}

std::vector<std::string> names_of(const Topics& topics) {
  std::vector<std::string> names;
  names.reserve(topics.size());
  for (const Topic topic : topics) names.emplace_back(name_of(topic));
  return names;
}

std::string inert_text(std::string_view text) {
  static const std::map<char, std::string_view> lookalikes{{'<', "‹"},  {'>', "›"},  {'@', "＠"},
                                                           {'[', "［"}, {']', "］"}, {'`', "'"}};
  const std::string line = shortened(terminal_safe(text), kLongestMessageLine);
  std::string inert;
  for (std::size_t at = 0; at < line.size(); ++at) {
    const std::string_view rest = std::string_view{line}.substr(at);
    const auto lookalike = lookalikes.find(rest.front());
    // Receivers make a link of a bare host name, and train.py is one.
    const bool in_host = rest.front() == '.' && rest.size() > 1 && rest[1] != ' ' && !is_digit(rest[1]);
    if (lookalike != lookalikes.end()) {
      inert += lookalike->second;
    } else if (in_host) {
      inert += "․";
    } else if (rest.starts_with(":/")) {
      inert += "꞉";
    } else {
      inert += rest.front();
    }
  }
  return inert;
}

std::string mail_text(const Message& message, const MailHeaders& headers) {
  return fmt::format(
      "{}To: {}\nSubject: {}\nAuto-Submitted: auto-generated\nMIME-Version: 1.0\n"
      "Content-Type: text/plain; charset=utf-8\nContent-Transfer-Encoding: 8bit\n\n{}\n",
      headers.from.empty() ? "" : fmt::format("From: bursar <{}>\n", headers.from), headers.to,
      header_text(inert_text(message.subject)), inert_body(message));
}

std::string post_body(const Message& message, MessageFormat format) {
  if (format == MessageFormat::slack) return to_text(slack_post(message));
  if (format == MessageFormat::discord) return to_text(discord_post(message));
  if (format == MessageFormat::teams) return to_text(teams_post(message));
  return to_text(message.data);
}

}  // namespace bursar
