#include <fmt/format.h>

#include "cli/commands/commands.hpp"
#include "cli/commands/job_options.hpp"
#include "cli/framework/output.hpp"
#include "cli/jobs/job_environment.hpp"
#include "cli/jobs/job_id.hpp"
#include "cli/jobs/job_program.hpp"
#include "formats/text.hpp"

namespace bursar {
namespace {

json::object changes_to(const JsonFields& job, const Arguments& arguments) {
  json::object seed;
  if (job.has("image")) seed["image"] = job.required_text("image");
  if (job.has("directory")) seed["directory"] = job.required_text("directory");
  if (!arguments.has("current-env")) seed["environment"] = json::object{};
  json::object changes = job_body(arguments, std::move(seed));
  if (!arguments.has("current-env")) {
    // Without the umask and the container runtime's variables, which a new job takes from here.
    json::object& environment = changes["environment"].emplace_object();
    for (const std::string& setting : arguments.values("env")) add_variable(environment, setting);
  }
  if (!arguments.has("notify-on") && !job.texts("notify_on").empty()) changes.erase("notify_on");
  changes["keep_environment"] = !arguments.has("current-env");
  resize_script(job, arguments, changes);
  if (arguments.has("COMMAND")) changes["command"] = json_strings(arguments.values("COMMAND"));

  if (arguments.has("array") && arguments.has("only"))
    throw InputError("--array and --only contradict each other: keep one");
  if (arguments.has("array")) changes["indices"] = arguments.at("array");
  changes["array"] = heads_array(job) && !arguments.has("only");
  changes["failed"] = arguments.has("failed");
  return changes;
}

int resubmit(const Arguments& arguments) {
  if (arguments.has("COMMAND") && !arguments.separated) {
    throw InputError(fmt::format("did not expect {}: give one job, and put -- before a new command",
                                 in_quotes(arguments.values("COMMAND").front())));
  }
  const std::int64_t id = job_ids(arguments).front();
  const Client client{arguments};
  const json::value job = client.get(job_target(id));
  print_answer(arguments, submit_job(client, changes_to(JsonFields{job}, arguments), job_target(id, "/resubmit")),
               [](const JsonFields& made) { return fmt::format("{}\n", made.required_integer("id")); });
  return 0;
}

}  // namespace

Command resubmit_command() {
  std::vector<Option> options{
      {.name = "failed", .help = "Of an array, only the jobs that failed and have not completed since"},
      {.name = "array", .value = "INDICES", .help = "Of an array, only these; %8 runs 8 at a time"},
      only_option(),
      {.name = "current-env", .help = "Give it your present environment, and not the one that it had"},
  };
  for (Option& option : batch_job_options()) {
    option.help = option.help.substr(0, option.help.find(" (default"));
    options.push_back(std::move(option));
  }
  return {
      .name = "resubmit",
      .summary = "Run an ended job again, with its checkpoints, and print the new id",
      .details =
          "The new job has the same script or command, folder, environment, options and $BURSAR_CHECKPOINT_DIR, but "
          "waits for nothing unless you say so. --env and --label add to what it had. An array's id stands for all its "
          "jobs, and each keeps its index.",
      .operands = {job_operand(),
                   {.name = "COMMAND",
                    .help = "After --: a new command, or new arguments for its script",
                    .arity = Arity::any}},
      .options = std::move(options),
      .examples = {"bursar resubmit 17 --time-limit 2d", "bursar resubmit 20 --failed --memory 128G",
                   "bursar resubmit 17 -- python train.py --steps 20000"},
      .json = true,
      .run = resubmit,
  };
}

}  // namespace bursar
