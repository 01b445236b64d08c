#include <fmt/format.h>

#include "cli/client/client.hpp"
#include "cli/commands/commands.hpp"
#include "cli/framework/output.hpp"
#include "cli/jobs/job_sheet.hpp"
#include "cli/jobs/job_text.hpp"
#include "formats/durations.hpp"
#include "formats/table.hpp"
#include "formats/times.hpp"

namespace bursar {
namespace {

bool wants_ended_jobs(const Arguments& arguments) {
  return arguments.has("all") || arguments.has("since") || arguments.has("until");
}

std::string listing_target(const Arguments& arguments, const Client& client) {
  std::string target = "/v1/jobs";
  if (!arguments.has("json") && !arguments.has("csv")) add_query(target, "brief", "true");
  if (wants_ended_jobs(arguments)) add_query(target, "all", "true");
  for (const std::string& label : arguments.values("label")) add_query(target, "label", label);
  // Here, since the server may be in another time zone.
  for (const std::string_view bound : {"since", "until"}) {
    if (!arguments.has(bound)) continue;
    const Time time =
        about(fmt::format("--{}", bound), [&] { return parse_past_time(arguments.at(bound), wall_time()); });
    add_query(target, bound, format_time(time));
  }
  if (arguments.has("state")) add_query(target, "state", fmt::format("{}", fmt::join(arguments.values("state"), ",")));
  if (arguments.has("mine") && arguments.has("user"))
    throw InputError("--mine and --user contradict each other: keep one");
  if (arguments.has("mine")) add_query(target, "person", client.get("/v1/me").at("person").as_string());
  if (arguments.has("user")) add_query(target, "person", arguments.at("user"));
  for (const std::string_view filter : {"budget", "cluster", "name", "array", "order"}) {
    if (arguments.has(filter)) add_query(target, filter, arguments.at(filter));
  }
  return target;
}

std::vector<std::string> job_row(const JsonFields& job, Time now) {
  const bool has_run = job.integer("run_count") != 0;
  return {std::to_string(job.required_integer("id")),
          name_text(job),
          job.required_text("person"),
          job.text("budget").value_or(""),
          job.required_text("state"),
          gpus_text(job),
          has_run ? format_rough_duration(job.duration("runtime_seconds").value_or(Duration{})) : "-",
          situation_text(job, now)};
}

int list_jobs(const Arguments& arguments) {
  const auto limit = static_cast<std::size_t>(arguments.integer("limit", 1, INT32_MAX).value_or(INT64_MAX));
  const Client client{arguments};
  const std::string target = listing_target(arguments, client);
  if (arguments.has("csv") && (arguments.has("json") || arguments.has("quiet"))) {
    throw InputError("--csv, --json and --quiet contradict each other: keep one");
  }
  if (arguments.has("csv")) {
    JobSheet sheet;
    client.for_each_item(target, limit, [&](const json::value& job) { sheet.add(JsonFields{job}); });
    print_document(sheet.text());
    return 0;
  }
  if (arguments.has("json")) {
    print_json(client.list(target, limit));
    return 0;
  }
  if (arguments.has("quiet")) {
    client.for_each_item(target, limit, [](const json::value& job) { fmt::print("{}\n", job.at("id").as_int64()); });
    return 0;
  }
  const Time now = wall_time();
  Table table{{{"ID", Align::right},
               {"NAME"},
               {"USER"},
               {"BUDGET"},
               {"STATE"},
               {"GPUS", Align::right},
               {"RUNTIME", Align::right},
               {"NOTE"}}};
  client.for_each_item(target, limit, [&](const json::value& job) { table.add(job_row(JsonFields{job}, now)); });
  const bool only_live = !wants_ended_jobs(arguments) && !arguments.has("state");
  const std::string_view none = only_live ? "No jobs. --all shows those that have ended.\n" : "No jobs.\n";
  fmt::print("{}", table.empty() ? std::string{none} : table.text());
  return 0;
}

}  // namespace

Command jobs_command() {
  return {
      .name = "jobs",
      .summary = "List the jobs that are queued or running",
      .options =
          {
              {.name = "all", .help = "Those that have ended too", .letter = 'a'},
              {.name = "mine", .help = "Only yours"},
              {.name = "user", .value = "NAME", .help = "Only this person's", .letter = 'u'},
              {.name = "budget",
               .value = "PATH",
               .help = "Only in this budget or below",
               .completes = Completes::budget},
              {.name = "state",
               .value = "STATE",
               .help = "Only queued, running, stopping, completed, failed or cancelled ones",
               .repeats = true},
              {.name = "cluster", .value = "NAME", .help = "Only on this cluster"},
              {.name = "name", .value = "NAME", .help = "Only with this in their name"},
              {.name = "label",
               .value = "KEY=VALUE",
               .help = "Only with this label; KEY alone for any value",
               .repeats = true},
              {.name = "since",
               .value = "TIME",
               .help = "Only those submitted since, ended or not: monday, 2026-03-04 or 3d"},
              {.name = "until", .value = "TIME", .help = "Only those submitted before, ended or not"},
              {.name = "array", .value = "ID", .help = "Only the jobs of this array", .completes = Completes::job},
              {.name = "order",
               .value = "ORDER",
               .help = "By id, newest first, or as the scheduler will try them",
               .choices = {"id", "newest", "queue"}},
              {.name = "limit", .value = "N", .help = "Only the first N"},
              {.name = "quiet", .help = "Print only the ids", .letter = 'q'},
              {.name = "csv", .help = "Print CSV, with a column for each label"},
          },
      .examples = {"bursar jobs --mine", "bursar jobs --budget language --state failed --order newest --limit 20",
                   "bursar jobs --label study=scaling --since 2026-03-01 --csv",
                   "bursar jobs --mine --state queued -q | xargs bursar cancel"},
      .json = true,
      .run = list_jobs,
  };
}

}  // namespace bursar
