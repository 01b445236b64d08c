#include "server/jobs/routes.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>
#include <utility>
#include <vector>

#include "formats/json.hpp"
#include "formats/text.hpp"
#include "server/access/secrets.hpp"
#include "server/explain/sentences.hpp"
#include "server/jobs/job_json.hpp"
#include "server/jobs/jobs.hpp"
#include "server/jobs/runs.hpp"
#include "server/jobs/terms.hpp"
#include "server/server.hpp"

namespace bursar {
namespace {

constexpr std::size_t kLongestKey = 255;
constexpr Duration kKeysKept = std::chrono::days{1};
constexpr std::size_t kLongestReason = 1000;

Response submitted(const Control& control, const std::vector<JobId>& ids, const std::vector<std::string>& warnings) {
  json::object answer = job_json(control, control.job(ids.front()));
  answer["ids"] = json_ids(ids);
  answer["warnings"] = json_strings(warnings);
  Response response = json_response(std::move(answer), HttpStatus::created);
  response.headers.emplace_back("Location", "/v1/jobs/" + to_string(ids.front()));
  return response;
}

std::optional<std::string> idempotency_key(const Request& request) {
  std::optional<std::string> key = request.header("idempotency-key");
  if (key && (key->empty() || key->size() > kLongestKey || !is_valid_utf8(*key))) {
    throw InputError{fmt::format("Idempotency-Key must be text of 1 to {} bytes, such as a UUID", kLongestKey)};
  }
  return key;
}

// The jobs that an earlier request with this key made, if there was one.
std::vector<JobId> made_before(Database& db, const Request& request, const std::string& key,
                               const std::string& fingerprint) {
  std::vector<JobId> ids;
  db.query("SELECT fingerprint, job, jobs FROM idempotency_keys WHERE person = ? AND name = ?",
           {request.caller.person, key}, [&](const Row& row) {
             if (row.text(0) != fingerprint) {
               throw HttpError{HttpStatus::unprocessable,
                               fmt::format("this Idempotency-Key made job {} from a different request: use a new key",
                                           row.integer(1))};
             }
             for (std::int64_t place = 0; place < row.integer(2); ++place) ids.push_back(JobId{row.integer(1) + place});
           });
  return ids;
}

Response submit_job(Control& control, const Request& request) {
  const std::optional<std::string> key = idempotency_key(request);
  const std::string fingerprint = key ? hash_of_secret(request.body) : "";
  if (key) {
    const std::vector<JobId> ids = made_before(control.db(), request, *key, fingerprint);
    if (!ids.empty()) return submitted(control, ids, {});
  }
  Submission submission = read_submission(control, request);
  std::vector<std::string> warnings = std::move(submission.warnings);
  const Admission admission = submission.admission;
  const std::vector<JobId> ids = control.jobs().accept(std::move(submission));
  append_warnings(warnings, control, *control.live_job(ids.front()), admission);
  if (key) {
    control.db().execute(
        "INSERT INTO idempotency_keys (person, name, fingerprint, job, jobs, made_at) VALUES (?, ?, ?, ?, ?, ?)",
        {request.caller.person, *key, fingerprint, ids.front(), ids.size(), control.now()});
  }
  return submitted(control, ids, warnings);
}

Response show_job(const Control& control, const Request& request) {
  return json_response(job_detail_json(control, control.job(job_id_in(request)), request.caller));
}

// The live jobs that a cancellation is for. An array's jobs have consecutive ids.
std::vector<JobId> jobs_to_cancel(const Control& control, const Job& job, bool whole_array) {
  if (!whole_array || !job.array) return job.has_ended() ? std::vector<JobId>{} : std::vector{job.id()};
  std::vector<JobId> ids;
  const LiveJobs& live = control.live_jobs();
  for (auto each = live.lower_bound(job.array->id); each != live.end() && each->second.program == job.program; ++each) {
    ids.push_back(each->first);
  }
  return ids;
}

Response cancel_job(Control& control, const Request& request) {
  const json::object body = request.json();
  const JsonFields fields{body};
  fields.allow_only({"reason", "array"});
  const Job job = control.job(job_id_in(request));
  require_owner(request.caller, job, "cancel it");
  refuse_in_shadow(control);

  std::string note = terminal_safe(fields.text("reason").value_or(""));
  if (note.size() > kLongestReason) fields.refuse("reason", "is too long; keep it to a sentence");
  if (request.caller.person != job.request.person) {
    note = fmt::format("by {}{}{}", request.caller.person, note.empty() ? "" : ": ", note);
  }
  const std::vector<JobId> ids = jobs_to_cancel(control, job, fields.flag("array").value_or(false));
  if (ids.empty() && job.state != JobState::cancelled) {
    throw HttpError{HttpStatus::conflict, fmt::format("job {} has already {}, so there is nothing to cancel",
                                                      to_string(job.id()), name_of(job.state))};
  }
  // From the last, so that no slot that comes free is given to a job that is about to go.
  for (const JobId id : ids | std::views::reverse) {
    if (Job* live = control.jobs().find(id))
      control.jobs().cancel(*live, {.cause = StopCause::cancelled, .note = note});
  }
  json::object answer = job_json(control, control.job(job.id()));
  answer["ids"] = json_ids(ids);
  return json_response(std::move(answer));
}

Response requeue_job(Control& control, const Request& request) {
  const Job job = control.job(job_id_in(request));
  require_owner(request.caller, job, "requeue it");
  refuse_in_shadow(control);
  if (!job.has_run() || !job.request.resume) {
    throw HttpError{HttpStatus::conflict, fmt::format("job {} {}, so it cannot be requeued", to_string(job.id()),
                                                      job.has_run() ? "said --no-resume" : "is not running")};
  }
  const bool own = request.caller.person == job.request.person;
  control.runs().stop(*control.jobs().find(job.id()), {.cause = own ? StopCause::requested : StopCause::administrator,
                                                       .note = own ? "" : "requeued by " + request.caller.person});
  return json_response(job_json(control, control.job(job.id())));
}

void check_may_update(const Control& control, const Job& job, const JsonFields& fields, const Caller& caller) {
  const bool only_first = fields.raw().size() == 1 && fields.has("first");
  if (!only_first) require_owner(caller, job, "change it");
  if (fields.has("first") && !caller.administrator &&
      !control.scheduler().budgets().manages(caller.person, job.request.budget)) {
    throw HttpError{HttpStatus::forbidden, fmt::format("only a manager of budget {} may put a job first: ask one",
                                                       budget_path(control, job.request.budget))};
  }
  refuse_in_shadow(control);
  if (fields.raw().empty())
    throw InputError{"there is nothing to change: give a minimum runtime, a priority or a budget"};
  if (job.state != JobState::queued) {
    throw HttpError{HttpStatus::conflict, fmt::format("job {} is {}, and only a queued job can be changed",
                                                      to_string(job.id()), name_of(job.state))};
  }
  // The engine's copy would undo the change the next time that it was read.
  if (!job.program && !only_first) {
    throw HttpError{HttpStatus::conflict,
                    fmt::format("job {} was submitted to its engine as {}: change it there, with scontrol or kubectl",
                                to_string(job.id()), in_quotes(job.handle))};
  }
}

Job with_changes(const Control& control, Job job, const JsonFields& fields) {
  const Settings& policy = control.scheduler().settings();
  JobRequest& request = job.request;
  job.name = asked_name(fields).value_or(job.name);
  if (const std::optional<Duration> limit = asked_time_limit(fields)) {
    if (!job.handle.empty()) throw InputError{"the engine keeps this job's time limit: cancel it and submit it again"};
    if (*limit <= job.worked - job.limit_from)
      throw InputError{"the job has already run for longer than that: give a longer time limit"};
    job.time_limit = limit;
  }
  request.min_runtime = asked_min_runtime(fields, policy).value_or(request.min_runtime);
  request.min_runtime = std::min(request.min_runtime, job.time_limit.value_or(request.min_runtime));
  request.grace = std::min(request.grace, longest_grace(policy, request.min_runtime));
  request.priority = asked_priority(fields).value_or(request.priority);
  request.first = fields.flag("first").value_or(request.first);
  if (const std::optional<std::string> budget = fields.text("budget")) {
    const BudgetChoice choice = choose_budget(control, {.person = request.person, .budget = *budget});
    if (choice.grown_tree) fields.refuse("budget", "does not exist yet; `bursar budget list` shows those that do");
    // A manager's word holds in their own budget only.
    if (std::exchange(request.budget, choice.budget) != choice.budget) request.first = false;
  }
  return job;
}

Response update_queued_job(Control& control, const Request& request) {
  const json::object body = request.json();
  const JsonFields fields{body};
  fields.allow_only(
      {"min_runtime_seconds", "debug", "free", "priority", "budget", "time_limit_seconds", "name", "first"});
  const JobId id = job_id_in(request);
  check_may_update(control, control.job(id), fields, request.caller);

  Job& job = *control.jobs().find(id);
  if (const auto refusal = control.jobs().change(job, with_changes(control, job, fields)))
    throw InputError{refusal->message};
  std::vector<std::string> warnings;
  if (const auto admission = control.scheduler().check(job.request))
    append_warnings(warnings, control, job, *admission);
  json::object answer = job_json(control, job);
  answer["warnings"] = json_strings(warnings);
  return json_response(std::move(answer));
}

}  // namespace

void require_owner(const Caller& caller, const Job& job, std::string_view action) {
  if (caller.acts_for(job.request.person)) return;
  throw HttpError{HttpStatus::forbidden, fmt::format("job {} belongs to {}: only its owner or an administrator may {}",
                                                     to_string(job.id()), job.request.person, action)};
}

void install_job_routes(Server& server) {
  Router& router = server.router();
  router.post("/v1/jobs", Allow::people, server.writes(submit_job));
  router.get("/v1/jobs/{id}", Allow::readers, server.reads(show_job));
  router.patch("/v1/jobs/{id}", Allow::owner, server.writes(update_queued_job));
  router.post("/v1/jobs/{id}/cancel", Allow::owner, server.writes(cancel_job));
  router.post("/v1/jobs/{id}/requeue", Allow::owner, server.writes(requeue_job));
  server.every(std::chrono::hours{1}, [](Control& control) {
    control.db().execute("DELETE FROM idempotency_keys WHERE made_at < ?", {control.now() - kKeysKept});
  });
}

}  // namespace bursar
