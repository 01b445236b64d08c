#include <fmt/format.h>

#include "cli/client/client.hpp"
#include "cli/commands/commands.hpp"
#include "cli/framework/output.hpp"
#include "cli/jobs/job_id.hpp"

namespace bursar {
namespace {

int release_jobs(const Arguments& arguments) {
  const Client client{arguments};
  json::array released;
  for (const std::int64_t id : job_ids(arguments)) {
    released.push_back(client.post(job_target(id, "/release")));
    if (!arguments.has("json")) fmt::print("Released job {}.\n", id);
  }
  if (arguments.has("json")) print_json(released);
  return 0;
}

}  // namespace

Command release_command() {
  return {.name = "release",
          .summary = "Let a job run that has been held since a restore",
          .details = "It may have run since the backup, so look at its log and checkpoints first.",
          .operands = {job_operand(Arity::some)},
          .examples = {"bursar release 17 18"},
          .json = true,
          .run = release_jobs};
}

}  // namespace bursar
