#include <fmt/format.h>

#include <chrono>
#include <string>
#include <vector>

#include "cli/budgets/shared.hpp"
#include "cli/client/client.hpp"
#include "cli/commands/commands.hpp"
#include "cli/framework/output.hpp"
#include "formats/numbers.hpp"
#include "formats/text.hpp"
#include "formats/times.hpp"

namespace bursar {
namespace {

void add_report_month(std::string& target, std::string_view text) {
  const std::vector<std::string_view> parts = split(text, '-');
  const auto year = digits_in(parts.front()).value_or(0);
  const auto month = digits_in(parts.back()).value_or(0);
  if (parts.size() != 2 || parts.front().size() != 4 || month < 1 || month > 12) {
    throw InputError(fmt::format("--month: {} is not a month; write it as 2026-03", in_quotes(text)));
  }
  const auto first_of = [&](std::int64_t months) {
    return format_time(parse_time(fmt::format("{}-{:02}-01", year + months / 12, months % 12 + 1)));
  };
  add_query(target, "from", first_of(month - 1));
  add_query(target, "to", first_of(month));
}

std::string report_target(const Arguments& arguments) {
  std::string target = "/v1/report";
  for (const std::string_view name : {"budget", "person", "cluster", "by", "price"}) {
    pass_query(target, name, arguments, name);
  }
  const auto month = arguments.value("month");
  if (month) add_report_month(target, *month);
  const Time now = std::chrono::floor<Duration>(std::chrono::system_clock::now());
  for (const std::string_view name : {"from", "to"}) {
    const auto text = arguments.value(name);
    if (!text) continue;
    if (month) throw InputError("give --month, or --from and --to, but not both");
    add_query(target, name, format_time(about(fmt::format("--{}", name), [&] { return parse_past_time(*text, now); })));
  }
  return target;
}

std::string report_text(const JsonFields& report, const Arguments& arguments) {
  const std::string by = arguments.value("by").value_or("budget");
  const bool priced = report.has("price_per_gpu_hour");
  std::vector<Column> columns;
  if (by != "person") columns.push_back({"BUDGET"});
  if (by != "budget") columns.push_back({"PERSON"});
  const std::size_t names = columns.size();
  for (const char* title : {"ALLOTTED", "OWED", "RECEIVED", "FREE", "LOST", "MAYBE LOST", "PREEMPTIONS"}) {
    columns.push_back({title, Align::right});
  }
  if (priced) columns.push_back({std::string{trimmed("COST " + report.text("currency").value_or(""))}, Align::right});

  Table table{std::move(columns)};
  const auto add_row = [&](std::vector<std::string> cells, const JsonFields& account) {
    cells.resize(names);
    for (const std::string_view field : {"allotted", "owed", "received", "free", "lost", "maybe_lost"}) {
      cells.push_back(hours_cell(account, fmt::format("{}_gpu_seconds", field)));
    }
    cells.push_back(with_thousands(account.required_integer("preemptions")));
    if (priced) cells.push_back(fmt::format("{:.2f}", account.number("cost").value_or(0)));
    table.add(std::move(cells));
  };
  for (const JsonFields& row : report.objects("rows")) {
    const std::string person = row.text("person").value_or("");
    add_row({row.text("budget").value_or(person), person}, row);
  }
  add_row({"(total)"}, report.required(&JsonFields::object, "total"));
  const auto person = arguments.value("person");
  return fmt::format("GPU-hours{} from {} to {}\n\n{}", person ? " of " + terminal_safe(*person) : "",
                     time_cell(report, "from"), time_cell(report, "to"), table.text());
}

int run_report(const Arguments& arguments) {
  const std::string format = arguments.value("format").value_or("");
  const bool csv = arguments.has("csv") || format == "csv";
  const bool as_json = arguments.has("json") || format == "json";
  if (csv && as_json) throw InputError("ask for CSV or for JSON, not both");
  std::string target = report_target(arguments);
  const Client client{arguments};
  if (csv) {
    add_query(target, "format", "csv");
    print_document(client.send({.target = target}).body);
    return 0;
  }
  const json::value report = client.get(target);
  if (as_json) {
    print_json(report);
  } else {
    print_text(report_text(JsonFields{report}, arguments));
  }
  return 0;
}

}  // namespace

Command report_command() {
  return {.name = "report",
          .summary = "Show the GPU time allotted, owed, received, free and lost in a period",
          .details =
              "Allotted is the share of the GPUs in service. Owed is that, capped hour by hour at what funded jobs "
              "asked for. Received is what was charged, and free what was not. Lost is the part of both that "
              "preemptions wasted, work since the last save included. Maybe lost is the work of preempted runs whose "
              "saves bursar could not see. A budget's row includes the budgets below it.",
          .options =
              {{.name = "from", .value = "TIME", .help = "A date, or 30d for so long ago (default: one window back)"},
               {.name = "to", .value = "TIME", .help = "The end; a date means its first moment (default: now)"},
               {.name = "month", .value = "YYYY-MM", .help = "One calendar month"},
               {.name = "budget", .value = "PATH", .help = "Only this subtree", .completes = Completes::budget},
               {.name = "person", .value = "NAME", .help = "Only this person"},
               cluster_option(),
               {.name = "by",
                .value = "WHAT",
                .help = "What each row is (default: budget)",
                .choices = {"budget", "person", "both"}},
               {.name = "price", .value = "AMOUNT", .help = "The price of a GPU-hour, in place of the server's"},
               {.name = "format", .value = "FORMAT", .help = "How to print it", .choices = {"table", "csv", "json"}},
               {.name = "csv", .help = "Print CSV for a spreadsheet"}},
          .examples = {"bursar report --from 30d --budget language", "bursar report --month 2026-03 --by both --csv"},
          .json = true,
          .run = run_report};
}

}  // namespace bursar
