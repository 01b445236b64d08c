#include <fmt/format.h>

#include "cli/client/client.hpp"
#include "cli/commands/commands.hpp"
#include "cli/framework/output.hpp"
#include "cli/jobs/follow.hpp"
#include "cli/jobs/job_id.hpp"
#include "cli/jobs/job_text.hpp"

namespace bursar {
namespace {

// Looks each one up now, so that a wrong id is told at once and not after the others have ended.
std::vector<std::int64_t> jobs_to_wait_for(const Arguments& arguments, const Client& client) {
  std::vector<std::int64_t> jobs;
  for (const std::int64_t id : job_ids(arguments)) {
    const json::value job = client.get(job_target(id));
    if (arguments.has("only") || !heads_array(JsonFields{job})) {
      jobs.push_back(id);
      continue;
    }
    for (const json::value& member : client.list(fmt::format("/v1/jobs?all=true&array={}", id))) {
      jobs.push_back(member.at("id").as_int64());
    }
  }
  return jobs;
}

int wait_for_jobs(const Arguments& arguments) {
  const Client client{arguments};
  json::array ended;
  int first_failure = 0;
  for (const std::int64_t id : jobs_to_wait_for(arguments, client)) {
    const int code = report_ending(ended.emplace_back(wait_for_job(client, id)).get_object());
    if (first_failure == 0) first_failure = code;
  }
  if (arguments.has("json")) print_json(ended);
  return first_failure;
}

}  // namespace

Command wait_command() {
  return {
      .name = "wait",
      .summary = "Wait until a job has ended, and exit with its code",
      .details =
          "A preemption does not end a job. With several jobs, or an array's id, it waits for all and exits with "
          "the first code that is not 0. A job that did not complete never gives 0.",
      .operands = {job_operand(Arity::some)},
      .options = {only_option()},
      .examples = {"bursar wait 17 18"},
      .json = true,
      .run = wait_for_jobs,
  };
}

}  // namespace bursar
