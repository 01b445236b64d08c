#include "server/webhooks/webhooks.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <memory>
#include <utility>

#include "formats/json.hpp"
#include "formats/text.hpp"
#include "server/base/denied.hpp"
#include "server/job_api/job_json.hpp"
#include "server/runtime/context.hpp"
#include "server/runtime/observers.hpp"
#include "server/runtime/sentences.hpp"
#include "server/webhooks/address.hpp"
#include "server/webhooks/webhook_sender.hpp"

namespace bursar {
namespace {

using AllowedAddresses = std::vector<WebhookAddress>;

AllowedAddresses read_allowed_addresses(const YamlSection& section) {
  AllowedAddresses allowed;
  for (const std::string& url : section.words("allow")) {
    auto address = WebhookAddress::parse(url);
    if (!address || address->has_query) {
      section.refuse("allow", fmt::format("{} is not a plain address; write one such as https://chat.example/hooks",
                                          in_quotes(url)));
    }
    allowed.push_back(std::move(*address));
  }
  return allowed;
}

std::optional<WebhookAddress> allowed_address(const AllowedAddresses& allowed, std::string_view url) {
  auto address = WebhookAddress::parse(url);
  const auto covers = [&address](const WebhookAddress& prefix) { return prefix.covers(*address); };
  return address && std::ranges::any_of(allowed, covers) ? address : std::nullopt;
}

// `text` is what chat services show. It leaves out the job's name, which they would read as markup.
std::optional<json::object> webhook_message(const JobContext& context, const JobEvent& event) {
  std::string_view name;
  std::string news;
  if (event.change == JobChange::started) {
    name = "started";
    news = fmt::format("started run {}", event.run->number);
  } else if (event.change == JobChange::stopping) {
    name = "stopped";
    news = "is stopping. " + stop_sentence(context, *event.run);
  } else if (event.change == JobChange::ended) {
    name = "ended";
    news = fmt::format("{}{}", event.job.state == JobState::cancelled ? "was " : "", name_of(event.job.state));
  } else {
    return std::nullopt;
  }
  json::object message{{"event", name},
                       {"at", context.clock().text(context.now())},
                       {"text", fmt::format("Job {} {}.", std::to_underlying(event.job.id()), news)},
                       {"job", job_json(context, event.job)}};
  message["run"] = event.run != nullptr ? json::value(run_json(context, *event.run)) : json::value(nullptr);
  return message;
}

}  // namespace

void install_webhooks(Observers& observers, Configuration& configuration) {
  const auto allowed = configuration.section("webhooks", read_allowed_addresses);
  const auto senders = std::make_shared<std::map<std::string, WebhookSender>>();  // By origin, on the control thread.

  observers.vet.add([allowed](const JobSpec& job, std::vector<std::string>& /*warnings*/) {
    if (job.webhook.empty() || allowed_address(*allowed.get(), job.webhook)) return;
    throw Denied{
        Denial::forbidden,
        "webhooks may not go to that address: use one under webhooks.allow, or ask an administrator to add it"};
  });

  observers.job.add([allowed, senders](JobContext& context, const JobEvent& event) {
    if (event.job.webhook.empty()) return;
    const auto address = allowed_address(*allowed.get(), event.job.webhook);  // The list may have changed since.
    const auto message = address ? webhook_message(context, event) : std::nullopt;
    if (!message) return;
    context.after_commit([senders, origin = address->origin, url = event.job.webhook, body = to_text(*message)] {
      senders->try_emplace(origin, origin).first->second.send({.url = url, .body = body});
    });
  });

  observers.alert.add([senders](std::vector<std::string>& alerts) {
    for (const auto& [origin, sender] : *senders) {
      const std::string trouble = sender.trouble();
      if (!trouble.empty()) alerts.push_back(fmt::format("the last webhook to {} was dropped: {}", origin, trouble));
    }
  });
}

}  // namespace bursar
