#include <fmt/format.h>

#include "cli/client/client.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/job_options.hpp"
#include "cli/framework/output.hpp"
#include "cli/jobs/job_id.hpp"
#include "formats/text.hpp"

namespace bursar {
namespace {

// `done` is the past tense of `action`, which is the route's last part.
int change_holds(const Arguments& arguments, std::string_view action, std::string_view done) {
  const Client client{arguments};
  // Every id is looked up first, so that one which is mistyped changes nothing.
  std::vector<std::pair<std::int64_t, bool>> asked;
  for (const std::int64_t id : job_ids(arguments)) asked.emplace_back(id, means_whole_array(arguments, client, id));
  json::array answers;
  for (const auto& [id, whole_array] : asked) {
    const json::value& answer =
        answers.emplace_back(client.post(job_target(id, action), json::object{{"array", whole_array}}));
    print_warnings(answer.as_object());
    if (arguments.has("json")) continue;
    const JsonFields job{answer};
    const std::size_t count = job.integers("ids").size();
    if (whole_array) {
      fmt::print("{} {} of the array {}.\n", done, counted(count, "job"), id);
    } else if (count == 0) {
      fmt::print("Job {} was not held.\n", id);
    } else {
      fmt::print("{} job {}{}.\n", done, id, job.text("state") == "stopping" ? ", which is stopping" : "");
    }
  }
  if (arguments.has("json")) print_json(answers);
  return 0;
}

}  // namespace

Command hold_command() {
  return {.name = "hold",
          .summary = "Keep a job from running until it is released",
          .details =
              "A running job is stopped as by a preemption, and resumes after `bursar release`. An array's id stands "
              "for all its jobs.",
          .operands = {job_operand(Arity::some)},
          .options = {only_option()},
          .examples = {"bursar hold 17"},
          .json = true,
          .run = [](const Arguments& arguments) { return change_holds(arguments, "/hold", "Held"); }};
}

Command release_command() {
  return {.name = "release",
          .summary = "Let a held job run",
          .details =
              "Only an administrator can release a job that one has held. A job that has been held since a restore may "
              "have run after the backup, so look at its log and checkpoints first.",
          .operands = {job_operand(Arity::some)},
          .options = {only_option()},
          .examples = {"bursar release 17 18"},
          .json = true,
          .run = [](const Arguments& arguments) { return change_holds(arguments, "/release", "Released"); }};
}

}  // namespace bursar
