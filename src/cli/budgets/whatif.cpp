#include <fmt/format.h>

#include <cmath>

#include "cli/budgets/shared.hpp"
#include "cli/budgets/subcommands.hpp"
#include "cli/client/client.hpp"
#include "cli/framework/output.hpp"
#include "formats/durations.hpp"
#include "formats/quantities.hpp"
#include "formats/text.hpp"

namespace bursar {
namespace {

constexpr std::chrono::minutes kLongestReplay{15};

std::string replayed_share(const JsonFields& replayed) {
  return format_percent(replayed.number("fraction").value_or(0));
}

std::string replayed_wait(const JsonFields& replayed, std::string_view field) {
  const auto wait = replayed.duration(field);
  return wait ? format_rough_duration(*wait) : "-";
}

std::string from_to(const std::string& before, const std::string& after) {
  return before == after ? before : fmt::format("{} -> {}", before, after);
}

std::string gain_cell(const JsonFields& budget) {
  const double gain = budget.number("gain_gpu_seconds").value_or(0);
  return gain == 0 ? "" : fmt::format("{} {}", gain > 0 ? "gains" : "loses", format_gpu_hours(std::abs(gain)));
}

std::string whatif_text(const JsonFields& answer) {
  Table table{{{"BUDGET"}, {"OF CLUSTER"}, {"RECEIVED GPU-H"}, {""}, {"WAIT P50"}, {"WAIT P90"}}};
  for (const JsonFields& budget : answer.objects("budgets")) {
    const JsonFields before = budget.required(&JsonFields::object, "before");
    const JsonFields after = budget.required(&JsonFields::object, "after");
    table.add({budget.required_text("budget"), from_to(replayed_share(before), replayed_share(after)),
               from_to(hours_cell(before, "received_gpu_seconds"), hours_cell(after, "received_gpu_seconds")),
               gain_cell(budget),
               from_to(replayed_wait(before, "wait_p50_seconds"), replayed_wait(after, "wait_p50_seconds")),
               from_to(replayed_wait(before, "wait_p90_seconds"), replayed_wait(after, "wait_p90_seconds"))});
  }
  std::string text =
      fmt::format("Replayed {} from {} to {}, under today's shares and with:\n{}\n{}\n",
                  counted(static_cast<std::size_t>(answer.required_integer("jobs")), "job"), time_cell(answer, "from"),
                  time_cell(answer, "to"), differences_text(answer, "    "), table.text());
  for (const std::string& note : answer.texts("notes")) text += terminal_safe(note) + '\n';
  return text + "Nothing was changed.\n";
}

}  // namespace

int replay_budgets(const Arguments& arguments, json::object body) {
  if (const auto period = arguments.value("replay")) {
    body["replay_seconds"] = json_seconds(about("--replay", [&] { return parse_period(*period); }));
  }
  const ApiReply reply = Client{arguments}.send(
      {.method = "POST", .target = "/v1/budgets/whatif", .body = to_text(body), .timeout = kLongestReplay});
  print_answer(arguments, parse_json(reply.body), whatif_text);
  return 0;
}

Command budget_whatif_command() {
  return {.name = "whatif",
          .summary = "Replay the server's own history under other shares, and show who gains and loses",
          .details =
              "The jobs of the period are simulated twice on today's nodes: under today's shares, and under "
              "those proposed. A percentage that does not fit shrinks its siblings in proportion. Anyone may "
              "ask, and nothing is changed.",
          .options = {other_shares_option("A share to try"),
                      {.name = "file", .value = "FILE", .help = "A budgets file to try", .completes = Completes::file},
                      {.name = "replay", .value = "DURATION", .help = "How far back to go (default: 14d)"},
                      {.name = "cluster", .value = "NAME", .help = "The cluster that --set is for"}},
          .examples = {"bursar budget whatif --set language/pretrain=28% --replay 14d"},
          .json = true};
}

}  // namespace bursar
