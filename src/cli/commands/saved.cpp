#include <fmt/format.h>

#include "cli/client/client.hpp"
#include "cli/commands/commands.hpp"
#include "cli/framework/output.hpp"
#include "cli/jobs/job_id.hpp"
#include "cli/slurm/slurm_commands.hpp"

namespace bursar {
namespace {

std::string own_job() {
  if (std::string id = own_variable("BURSAR_JOB_ID"); !id.empty()) return id;
  if (const std::string array = own_variable("SLURM_ARRAY_JOB_ID"); !array.empty()) {
    return fmt::format("slurm:{}_{}", array, own_variable("SLURM_ARRAY_TASK_ID"));
  }
  if (const std::string id = own_variable("SLURM_JOB_ID"); !id.empty()) return "slurm:" + id;
  throw InputError{"this is not inside a job: call it from one, or give its id"};
}

int say_saved(const Arguments& given) {
  Arguments arguments = given;
  if (!arguments.has("ID")) arguments.given["ID"] = {own_job()};
  try {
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
