#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "cli/client/client.hpp"
#include "cli/commands/commands.hpp"
#include "cli/framework/output.hpp"
#include "cli/jobs/job_id.hpp"
#include "cli/jobs/job_text.hpp"
#include "formats/durations.hpp"
#include "formats/text.hpp"

namespace bursar {
namespace {

constexpr int kCannotCancel = 409;

struct Cancellation {
  std::int64_t job = 0;
  bool whole_array = false;
  bool holds_gpus = false;
};

// Checks all of them before cancelling any, so that one wrong id changes nothing.
std::vector<Cancellation> plan_cancellations(const Arguments& arguments, const Client& client) {
  const std::vector<std::int64_t> ids = job_ids(arguments);
  const json::value caller = ids.size() > 1 ? client.get("/v1/me") : json::value{};
  std::vector<Cancellation> plan;
  for (const std::int64_t id : ids) {
    const json::value answer = client.get(job_target(id));
    const JsonFields job{answer};
    if (caller.is_object() && caller.at("administrator") != true && caller.at("person") != answer.at("person")) {
      throw InputError(fmt::format("job {} is {}'s: leave it out, since you may cancel only your own", id,
                                   job.required_text("person")));
    }
    const bool whole_array = heads_array(job) && !arguments.has("only");
    if (whole_array && !confirm(fmt::format("Cancel every job of the array {}?", id))) {
      throw InputError("nothing was cancelled; --only cancels the array's first job alone");
    }
    if (ids.size() > 1 && !whole_array && has_ended(job)) {
      print_note(fmt::format("job {} has already ended", id));
    } else {
      plan.push_back(
          {.job = id, .whole_array = whole_array, .holds_gpus = !whole_array && job.text("state") != "queued"});
    }
  }
  return plan;
}

std::string cancellation_text(const Cancellation& asked, const JsonFields& job) {
  if (asked.whole_array) {
    return fmt::format("Cancelled {} of the array {}.", counted(job.integers("ids").size(), "job"), asked.job);
  }
  const std::string state = job.required_text("state");
  if (state == "cancelled") return fmt::format("Job {} is cancelled.", asked.job);
  if (has_ended(job)) return fmt::format("Job {} had already {}.", asked.job, state);
  return fmt::format("Job {} is cancelled, and has {} to stop.", asked.job,
                     format_duration(job.duration("grace_seconds").value_or(Duration{})));
}

// Waiting jobs go first, and the newest first, so that none is started by the end of one that it waited for.
std::vector<Cancellation> in_safe_order(std::vector<Cancellation> plan) {
  std::ranges::sort(plan, std::greater{},
                    [](const Cancellation& each) { return std::pair{!each.holds_gpus, each.job}; });
  return plan;
}

json::value cancel_one(const Arguments& arguments, const Client& client, const Cancellation& asked) {
  json::object body{{"array", asked.whole_array}};
  if (arguments.has("reason")) body["reason"] = arguments.at("reason");
  try {
    return client.post(job_target(asked.job, "/cancel"), body);
  } catch (const Refused& refusal) {
    // One of several that has ended meanwhile must not spare the rest.
    if (refusal.status() != kCannotCancel || arguments.values("ID").size() == 1) throw;
    json::value job = client.get(job_target(asked.job));
    if (!has_ended(JsonFields{job})) throw;
    job.as_object()["ids"] = json::array{};
    return job;
  }
}

int cancel_jobs(const Arguments& arguments) {
  const Client client{arguments};
  const std::vector<Cancellation> plan = plan_cancellations(arguments, client);
  std::map<std::int64_t, json::value> answers;
  for (const Cancellation& asked : in_safe_order(plan))
    answers.emplace(asked.job, cancel_one(arguments, client, asked));
  json::array cancelled;
  for (const Cancellation& asked : plan) {
    const json::value& job = cancelled.emplace_back(answers.at(asked.job));
    if (!arguments.has("json")) print_text(cancellation_text(asked, JsonFields{job}) + '\n');
  }
  if (arguments.has("json")) print_json(cancelled);
  return 0;
}

}  // namespace

Command cancel_command() {
  return {
      .name = "cancel",
      .summary = "End a job of yours, queued or running",
      .details = "A running job gets its stop signal and its grace. An array's id stands for all its jobs.",
      .operands = {job_operand(Arity::some)},
      .options = {only_option(), {.name = "reason", .value = "TEXT", .help = "Recorded with the job, for its owner"}},
      .examples = {"bursar cancel 17"},
      .json = true,
      .run = cancel_jobs,
  };
}

}  // namespace bursar
