#include <fmt/format.h>

#include <map>

#include "cli/client/client.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/job_options.hpp"
#include "cli/framework/output.hpp"
#include "cli/jobs/job_id.hpp"
#include "cli/jobs/job_text.hpp"
#include "formats/durations.hpp"
#include "formats/quantities.hpp"
#include "formats/table.hpp"
#include "formats/text.hpp"
#include "formats/times.hpp"

namespace bursar {
namespace {

constexpr Duration kOldCheckpoint = std::chrono::days{30};

// To walk a large folder takes as long as it takes.
json::value ask_patiently(const Client& client, ApiRequest request) {
  request.timeout = {};
  return parse_json(client.send(request).body);
}

json::array folders_chosen(const Arguments& arguments, const Client& client, std::optional<Duration> age) {
  std::string target = "/v1/checkpoints";
  if (age) add_query(target, "ended_before", *age == Duration{} ? "now" : format_duration(*age));
  if (!arguments.has("ID")) return ask_patiently(client, {.target = target}).at("items").as_array();
  std::map<std::string, json::value> by_path;  // Two of the ids may have had one folder.
  for (const std::int64_t id : job_ids(arguments)) {
    std::string own = target;
    add_query(own, "job", std::to_string(id));
    if (arguments.has("only")) add_query(own, "only", "true");
    const json::value answer = ask_patiently(client, {.target = own});
    for (const json::value& each : answer.at("items").as_array()) by_path.emplace(each.at("folder").as_string(), each);
  }
  json::array folders;
  for (auto& [path, folder] : by_path) folders.push_back(std::move(folder));
  return folders;
}

std::string folders_table(const json::array& folders) {
  Table table{{{"JOB", Align::right}, {"NAME"}, {"ENDED"}, {"SIZE", Align::right}, {"FOLDER"}}};
  for (const json::value& each : folders) {
    const JsonFields folder{each};
    table.add({std::to_string(folder.required_integer("job")), folder.required_text("name"),
               format_time_near(folder.required(&JsonFields::time, "ended_at"), wall_time()),
               format_size(folder.required_integer("bytes")), folder.required_text("folder")});
  }
  return table.text();
}

std::string folders_total(const json::array& folders) {
  std::int64_t bytes = 0;
  for (const json::value& folder : folders) bytes += folder.at("bytes").as_int64();
  return fmt::format("{} of {}", counted(folders.size(), "folder"), format_size(bytes));
}

int clean(const Arguments& arguments) {
  std::optional<Duration> age;
  if (!arguments.has("ID")) age = kOldCheckpoint;
  if (arguments.has("older-than"))
    age = about("--older-than", [&] { return parse_period(arguments.at("older-than")); });
  const Client client{arguments};
  const json::array folders = folders_chosen(arguments, client, age);
  const auto report = [&](const json::array& these, std::string_view sentence) {
    arguments.has("json") ? print_json(these) : print_text(fmt::format("{}\n", sentence));
  };
  if (folders.empty()) {
    report(folders,
           age ? fmt::format("You have no checkpoint folder that has been unused for {}.", format_duration(*age))
               : "There is no such checkpoint folder, or a live job has it.");
    return 0;
  }
  if (!arguments.has("json")) print_text(folders_table(folders));
  if (arguments.has("dry-run")) {
    report(folders, fmt::format("This would remove {}.", folders_total(folders)));
    return 0;
  }
  flush_output();
  if (!arguments.has("yes") && !confirm(fmt::format("Remove {} for good?", folders_total(folders)))) {
    throw InputError("nothing was removed");
  }
  json::array jobs;
  for (const json::value& folder : folders) jobs.push_back(folder.at("job"));
  const json::value answer = ask_patiently(
      client, {.method = "POST", .target = "/v1/checkpoints/remove", .body = to_text(json::object{{"jobs", jobs}})});
  const json::array& removed = answer.at("items").as_array();
  report(removed, fmt::format("Removed {}.", folders_total(removed)));
  print_warnings(answer.as_object());
  return answer.at("warnings").as_array().empty() ? 0 : 1;
}

}  // namespace

Command clean_command() {
  return {
      .name = "clean",
      .summary = "Remove the checkpoint folders of your old jobs",
      .details =
          "It shows each $BURSAR_CHECKPOINT_DIR with its size, and on a terminal asks before it removes them. It never "
          "takes a folder that a live job has, or one that you named with --checkpoint-dir. On Kubernetes the volumes "
          "are your PodTemplate's, and bursar cannot reach them. An array's id stands for all its jobs.",
      .operands = {job_operand(Arity::any)},
      .options = {{.name = "older-than",
                   .value = "DURATION",
                   .help = "Only of jobs that ended this long ago (default: 30d, unless you name jobs)"},
                  only_option(),
                  {.name = "dry-run", .help = "Only show them"},
                  {.name = "yes", .help = "Do not ask", .letter = 'y'}},
      .examples = {"bursar clean", "bursar clean --older-than 7d --dry-run", "bursar clean 17"},
      .json = true,
      .run = clean,
  };
}

}  // namespace bursar
