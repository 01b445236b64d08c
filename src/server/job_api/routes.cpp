#include "server/job_api/routes.hpp"

#include <fmt/core.h>

#include <array>
#include <boost/json/monotonic_resource.hpp>
#include <boost/json/parse.hpp>
#include <functional>
#include <utility>
#include <vector>

#include "formats/json.hpp"
#include "formats/text.hpp"
#include "server/access/secrets.hpp"
#include "server/base/denied.hpp"
#include "server/budgets/rights.hpp"
#include "server/control/loop.hpp"
#include "server/job_api/changes.hpp"
#include "server/job_api/job_json.hpp"
#include "server/job_api/records.hpp"
#include "server/job_api/resubmission.hpp"
#include "server/job_api/submission.hpp"
#include "server/runtime/quota.hpp"
#include "server/runtime/tasks.hpp"

namespace bursar {
namespace {

constexpr std::size_t kLongestKey = 255;
constexpr Duration kKeysKept = std::chrono::days{1};
constexpr std::size_t kLongestReason = 1000;
constexpr std::size_t kUsualJsonBytes = 16384;

Response submitted(const JobContext& context, JobRange made, const std::vector<std::string>& warnings) {
  std::array<unsigned char, kUsualJsonBytes> buffer;  // NOLINT(cppcoreguidelines-pro-type-member-init): only written.
  json::monotonic_resource memory{buffer.data(), buffer.size()};
  json::object answer = job_json(context, context.job(made.first), &memory);
  answer["ids"] = json_ids({made});
  answer["warnings"] = json_strings(warnings);
  Response response = json_response(std::move(answer), HttpStatus::created);
  response.headers.emplace_back("Location", "/v1/jobs/" + to_string(made.first));
  return response;
}

std::optional<std::string> idempotency_key(const Request& request) {
  std::optional<std::string> key = request.header("idempotency-key");
  if (key && (key->empty() || key->size() > kLongestKey || !is_valid_utf8(*key))) {
    throw InputError{fmt::format("Idempotency-Key must be text of 1 to {} bytes, such as a UUID", kLongestKey)};
  }
  return key;
}

// An environment is hundreds of small texts, so they get one piece of memory. Request::json deals with any other body.
json::object submission_body(const Request& request) {
  std::error_code not_json;
  json::parse_options options;
  options.max_depth = kDeepestJson;
  json::value body = json::parse(request.body, not_json,
                                 json::make_shared_resource<json::monotonic_resource>(kUsualJsonBytes), options);
  return body.is_object() ? std::move(body.get_object()) : request.json();
}

Response submit_job(JobContext& context, Jobs& jobs, const Request& request, const std::function<Submission()>& read) {
  context.db().expect_write();
  const std::string& person = request.caller.person;
  const std::optional<std::string> key = idempotency_key(request);
  const std::string fingerprint =
      key ? hash_of_secret(request.parameters.empty() ? request.body : request.target + request.body) : "";
  if (const auto before = key ? submission_with_key(context.db(), person, *key) : std::nullopt) {
    if (before->fingerprint == fingerprint) return submitted(context, before->jobs, {});
    throw HttpError{HttpStatus::unprocessable,
                    fmt::format("this Idempotency-Key made job {} from a different request: use a new key",
                                to_string(before->jobs.first))};
  }
  return within_quota(context, request.caller, [&] {
    Submission submission = read();
    std::vector<std::string> warnings = std::move(submission.warnings);
    const JobRange made = jobs.accept(std::move(submission));
    append_admission_warnings(warnings, context.scheduler(), context.live_job(made.first)->request);
    if (key) save_submission_key(context.db(), person, *key, {.fingerprint = fingerprint, .jobs = made}, context.now());
    return submitted(context, made, warnings);
  });
}

// A usual body is parsed here, while the control thread waits for the disk. Parsed, large ones could fill the memory
// while they wait.
Handler submission_handler(Tasks& tasks, const Observers& observers, const ControlLoop& loop) {
  return [&](const Request& request, const Reply& reply) {
    auto body = request.body.size() <= kUsualJsonBytes ? std::optional{submission_body(request)} : std::nullopt;
    tasks.write(reply, [&, request, body = std::move(body)](JobContext& context) {
      return submit_job(context, loop.jobs(), request, [&] {
        const auto read = [&](const json::object& parsed) {
          return read_submission(context, observers, request.caller, JsonFields{parsed});
        };
        return body ? read(*body) : read(submission_body(request));
      });
    });
  };
}

Handler resubmission_handler(Tasks& tasks, const Observers& observers, const ControlLoop& loop) {
  return [&](const Request& request, const Reply& reply) {
    tasks.work(reply, [&, request, reply](Database& db) {
      const json::object changes = request.json();
      std::vector<Job> array = load_array_to_repeat(db, job_id_in(request), request.caller, JsonFields{changes});
      tasks.write(reply, [&, request, changes, array = std::move(array)](JobContext& context) mutable {
        return submit_job(context, loop.jobs(), request, [&] {
          const Job named = context.job(job_id_in(request));
          return read_resubmission(context, observers, request.caller, named, std::move(array), JsonFields{changes});
        });
      });
    });
  };
}

Response show_job(const JobContext& context, const Request& request) {
  return json_response(job_detail_json(context, context.job(job_id_in(request)), request.caller));
}

struct Cancellation {
  Job job;
  std::vector<JobRange> ids;
  std::string note;

  [[nodiscard]] JobRange span() const { return {ids.front().first, ids.back().last}; }
};

// The jobs of an array may have been moved to different budgets.
void require_owner_or_manager(const JobContext& context, const Caller& caller, const Job& named,
                              const std::vector<JobRange>& ids) {
  if (caller.acts_for(named.request.person)) return;
  const BudgetRights rights{context.budgets(), caller};
  const auto require = [&](const Job& job) {
    const Budget* budget = context.budgets().find(job.request.budget);
    if (budget != nullptr && rights.manages(budget->path)) return;
    throw Denied{Denial::forbidden,
                 fmt::format("job {} belongs to {}: only its owner, a manager of its budget or an administrator may "
                             "cancel it",
                             to_string(job.id()), job.request.person)};
  };
  if (ids.empty()) require(named);
  const LiveJobs& live = context.live_jobs();
  for (const auto [first, last] : ids) {
    for (auto each = live.find(first); each != live.end() && each->first <= last; ++each) require(each->second);
  }
}

Cancellation cancellation_asked_for(const JobContext& context, const Request& request) {
  const json::object body = request.json();
  const JsonFields fields{body};
  fields.allow_only({"reason", "array"});
  Job job = context.job(job_id_in(request));
  std::vector<JobRange> ids = live_jobs_meant(context.live_jobs(), job, fields.flag("array").value_or(false));
  require_owner_or_manager(context, request.caller, job, ids);
  refuse_in_shadow(context, job.cluster);

  std::string note = terminal_safe(fields.text("reason").value_or(""));
  if (note.size() > kLongestReason) fields.refuse("reason", "is too long; keep it to a sentence");
  if (request.caller.person != job.request.person) {
    note = fmt::format("by {}{}{}", request.caller.person, note.empty() ? "" : ": ", note);
  }
  if (ids.empty() && job.state != JobState::cancelled) {
    throw Denied{Denial::conflict, fmt::format("job {} has already {}, so there is nothing to cancel",
                                               to_string(job.id()), name_of(job.state))};
  }
  return {.job = std::move(job), .ids = std::move(ids), .note = std::move(note)};
}

Response cancelled(const JobContext& context, const Job& job, const Cancellation& asked) {
  json::object answer = job_json(context, job);
  answer["ids"] = json_ids(asked.ids);
  return json_response(std::move(answer));
}

Response cancel_job(JobContext& context, Jobs& jobs, const Request& request) {
  const Cancellation asked = cancellation_asked_for(context, request);
  if (!asked.ids.empty()) jobs.cancel(asked.span(), asked.note);
  return cancelled(context, context.job(asked.job.id()), asked);
}

// The answer has the job as it will be stored.
Response cancel_without_store(const JobContext& context, const ControlLoop& loop, const Request& request) {
  const Cancellation asked = cancellation_asked_for(context, request);
  if (!asked.ids.empty()) loop.cancel_without_store(asked.span(), asked.note);
  Job job = step(asked.job, event::Cancelled{asked.note}, {.now = context.now()}).job;
  if (job.has_run()) job.state = JobState::stopping;
  return cancelled(context, job, asked);
}

Response requeue_job(JobContext& context, Jobs& jobs, const Request& request) {
  request.refuse_body();
  const Job job = context.job(job_id_in(request));
  require_owner(request.caller, job, "requeue it");
  refuse_in_shadow(context, job.cluster);
  if (!job.has_run() || !job.request.resume) {
    throw Denied{Denial::conflict, fmt::format("job {} {}, so it cannot be requeued", to_string(job.id()),
                                               job.has_run() ? "said --no-resume" : "is not running")};
  }
  const bool own = request.caller.person == job.request.person;
  jobs.stop(job.id(), {.cause = own ? StopCause::requested : StopCause::administrator,
                       .note = own ? "" : "requeued by " + request.caller.person});
  return json_response(job_json(context, context.job(job.id())));
}

}  // namespace

void require_owner(const Caller& caller, const Job& job, std::string_view action) {
  if (caller.acts_for(job.request.person)) return;
  throw Denied{Denial::forbidden, fmt::format("job {} belongs to {}: only its owner or an administrator may {}",
                                              to_string(job.id()), job.request.person, action)};
}

std::vector<JobRange> live_jobs_meant(const LiveJobs& live, const Job& job, bool whole_array) {
  if (!whole_array || !job.array)
    return job.has_ended() ? std::vector<JobRange>{} : std::vector{JobRange{job.id(), job.id()}};
  std::vector<JobRange> ranges;
  for (auto each = live.lower_bound(job.array->id); each != live.end() && each->second.program == job.program; ++each) {
    add_to_ranges(ranges, each->first);
  }
  return ranges;
}

void install_job_routes(Router& router, Tasks& tasks, const Observers& observers, const ControlLoop& loop) {
  const auto with_jobs = [&loop](auto answer) {
    return
        [&loop, answer](JobContext& context, const Request& request) { return answer(context, loop.jobs(), request); };
  };
  router.post("/v1/jobs", Allow::people, submission_handler(tasks, observers, loop));
  router.get("/v1/jobs/{id}", Allow::readers, tasks.reads(show_job));
  router.patch("/v1/jobs/{id}", Allow::owner, tasks.writes(with_jobs(update_jobs)));
  router.post("/v1/jobs/{id}/cancel", Allow::owner,
              tasks.writes(with_jobs(cancel_job), [&loop](const JobContext& context, const Request& request) {
                return cancel_without_store(context, loop, request);
              }));
  router.post("/v1/jobs/{id}/hold", Allow::owner, tasks.writes(with_jobs(hold_jobs)));
  router.post("/v1/jobs/{id}/release", Allow::owner, tasks.writes(metered(with_jobs(release_jobs))));
  router.post("/v1/jobs/{id}/resubmit", Allow::owner, resubmission_handler(tasks, observers, loop));
  router.post("/v1/jobs/{id}/requeue", Allow::owner, tasks.writes(metered(with_jobs(requeue_job))));
  tasks.every(std::chrono::hours{1},
              [](Context& context) { drop_submission_keys_before(context.db(), context.now() - kKeysKept); });
}

}  // namespace bursar
