#include <fmt/format.h>

#include "cli/client/client.hpp"
#include "cli/commands/commands.hpp"
#include "cli/framework/output.hpp"
#include "formats/table.hpp"
#include "formats/text.hpp"

namespace bursar {
namespace {

constexpr std::string_view kNotifications = "/v1/notifications";
constexpr std::string_view kUsualEvents = "failed,preempted,idle";

std::string subscriptions_text(const JsonFields& answer) {
  Table table{{{"TO"}, {"FORMAT"}, {"ON"}, {"WAITING", Align::right}, {"NOTE"}}};
  for (const JsonFields& each : answer.objects("items")) {
    table.add({each.required_text("to"), each.required_text("format"), fmt::to_string(fmt::join(each.texts("on"), ",")),
               std::to_string(each.required_integer("waiting")), each.text("trouble").value_or("")});
  }
  return table.empty() ? "You are told nothing. `bursar notify --to ADDRESS` changes that.\n" : table.text();
}

json::value subscribe(const Arguments& arguments, const Client& client) {
  const std::string events =
      arguments.has("on") ? fmt::to_string(fmt::join(arguments.values("on"), ",")) : std::string{kUsualEvents};
  json::object wanted{{"on", json_strings(split_list(lowercase(events)))}};
  if (wanted.at("on").as_array().empty()) throw InputError("--on names no event: name some, or use --off");
  for (const std::string_view key : {"to", "format"}) {
    if (arguments.has(key)) wanted[key] = trimmed(arguments.at(key));
  }
  return client.put(std::string{kNotifications}, wanted);
}

json::value unsubscribe(const Arguments& arguments, const Client& client) {
  json::value answer = client.get(std::string{kNotifications});
  std::vector<std::string> addresses = arguments.values("to");
  if (addresses.empty()) {
    for (const JsonFields& each : JsonFields{answer}.objects("items")) addresses.push_back(each.required_text("to"));
  }
  for (const std::string& address : addresses) {
    answer = client.put(std::string{kNotifications}, json::object{{"to", address}, {"on", json::array{}}});
  }
  return answer;
}

int notify(const Arguments& arguments) {
  const bool off = arguments.has("off");
  if (off && (arguments.has("on") || arguments.has("format") || arguments.has("test"))) {
    throw InputError("--off takes only --to: leave out the rest");
  }
  if (!off && arguments.values("to").size() > 1)
    throw InputError("give one --to at a time; each adds to those that you have");
  const Client client{arguments};
  const bool changes = arguments.has("on") || arguments.has("to") || arguments.has("format");
  json::value answer;
  if (off) {
    answer = unsubscribe(arguments, client);
  } else {
    answer = changes ? subscribe(arguments, client) : client.get(std::string{kNotifications});
  }
  if (arguments.has("test")) answer = client.post(fmt::format("{}/test", kNotifications));
  print_answer(arguments, answer, subscriptions_text);
  return 0;
}

}  // namespace

Command notify_command() {
  return {
      .name = "notify",
      .summary = "Choose what you are told of your jobs, and where",
      .details =
          "It holds for all your jobs until you change it. With no option it lists your addresses, and says if one is "
          "failing. An array sends one summary when its last job ends.\n"
          "The events are started, preempted, idle, completed, failed, time_limit and cancelled; ended is any end, and "
          "all is every event.",
      .options = {{.name = "on",
                   .value = "EVENTS",
                   .help = "What to be told of (default: failed,preempted,idle)",
                   .repeats = true},
                  {.name = "to",
                   .value = "ADDRESS",
                   .help = "A mail address, or a URL that the administrator allows (default: your user name)"},
                  {.name = "format",
                   .value = "FORMAT",
                   .help = "For a URL (default: by its host, and json for an unknown one)",
                   .choices = {"slack", "teams", "discord", "json"}},
                  {.name = "test", .help = "Send a message to each of your addresses now"},
                  {.name = "off", .help = "Send nothing more to --to, or to any address"}},
      .examples = {"bursar notify --on failed,preempted,idle --to ana@lab.example",
                   "bursar notify --on ended --to https://hooks.slack.com/services/T0/B0/secret --test",
                   "bursar notify --off"},
      .json = true,
      .run = notify,
  };
}

}  // namespace bursar
