#include <fmt/format.h>

#include "cli/client/client.hpp"
#include "cli/commands/commands.hpp"
#include "cli/framework/output.hpp"
#include "cli/jobs/job_id.hpp"
#include "cli/slurm/slurm_commands.hpp"

namespace bursar {
namespace {

std::string own_slurm_id() {
  if (const std::string array = own_variable("SLURM_ARRAY_JOB_ID"); !array.empty()) {
    return fmt::format("{}_{}", array, own_variable("SLURM_ARRAY_TASK_ID"));
  }
  if (std::string id = own_variable("SLURM_JOB_ID"); !id.empty()) return id;
  throw InputError{"this is not inside a job: call it from one, or give its id"};
}

// Of the clusters that have a job of its id, it is in the one where that is live, or else in the one that Slurm names.
std::string own_job(const Arguments& arguments) {
  if (std::string id = own_variable("BURSAR_JOB_ID"); !id.empty()) return id;
  const std::string handle = own_slurm_id();
  std::string target = "/v1/jobs";
  add_query(target, "handle", handle);
  const json::array live = Client{arguments}.list(target);
  for (const json::value& each : live) {
    const JsonFields job{each};
    if (live.size() == 1 || job.text("cluster") == own_variable("SLURM_CLUSTER_NAME")) {
      return std::to_string(job.required_integer("id"));
    }
  }
  return "slurm:" + handle;
}

int say_saved(const Arguments& given) {
  Arguments arguments = given;
  try {
    if (!arguments.has("ID")) arguments.given["ID"] = {own_job(arguments)};
    Client{arguments}.send({.method = "POST",
                            .target = job_target(job_ids(arguments).front(), "/saved"),
                            .timeout = std::chrono::seconds{5}});
  } catch (const Unreachable& failure) {
    print_note(fmt::format("this save is not recorded: {}", failure.what()));
  }
  return 0;
}

}  // namespace

Command saved_command() {
  return {.name = "saved",
          .summary = "Say, from inside a job, that it has just saved its work",
          .details =
              "For a job that saves where bursar cannot look, such as an object store. Writes under "
              "$BURSAR_CHECKPOINT_DIR or --checkpoint-dir need no call. While the server is away it says so and exits "
              "0, so that it never fails the job.",
          .operands = {job_operand(Arity::optional)},
          .examples = {"bursar saved"},
          .run = say_saved};
}

}  // namespace bursar
