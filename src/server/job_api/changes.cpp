#include "server/job_api/changes.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <initializer_list>
#include <map>
#include <optional>
#include <ranges>
#include <utility>
#include <vector>

#include "formats/durations.hpp"
#include "formats/text.hpp"
#include "server/base/denied.hpp"
#include "server/budgets/budgets.hpp"
#include "server/budgets/rights.hpp"
#include "server/job_api/job_json.hpp"
#include "server/job_api/routes.hpp"
#include "server/job_api/submission.hpp"
#include "server/jobs/spec_json.hpp"
#include "server/jobs/terms.hpp"
#include "server/reservations/jobs_in_reservations.hpp"
#include "server/runtime/sentences.hpp"

namespace bursar {
namespace {

// The live jobs that a request is for.
struct Selection {
  Job named;
  bool whole_array = false;
  std::vector<const Job*> jobs;
};

[[noreturn]] void refuse_change(const Job& job, std::string_view why) {
  throw Denied{Denial::conflict, fmt::format("job {} {}", to_string(job.id()), why)};
}

Selection select_jobs(const JobContext& context, Job named, const JsonFields& fields) {
  refuse_in_shadow(context, named.cluster);
  Selection selection{.named = std::move(named)};
  selection.whole_array = fields.flag("array").value_or(false) && selection.named.array;
  for (const auto [first, last] : live_jobs_meant(context.live_jobs(), selection.named, selection.whole_array)) {
    for (auto each = context.live_jobs().find(first); each != context.live_jobs().end() && each->first <= last;
         ++each) {
      selection.jobs.push_back(&each->second);
    }
  }
  if (selection.jobs.empty()) {
    refuse_change(selection.named,
                  fmt::format("is {}, and no longer queued or running; `bursar resubmit` runs it again",
                              name_of(selection.named.state)));
  }
  return selection;
}

Response changed_jobs(const JobContext& context, const Job& shown, const std::vector<const Job*>& changed,
                      const std::vector<std::string>& warnings) {
  std::vector<JobRange> ids;
  for (const Job* job : changed) add_to_ranges(ids, job->id());
  json::object answer = job_json(context, shown);
  answer["ids"] = json_ids(ids);
  answer["warnings"] = json_strings(warnings);
  return json_response(std::move(answer));
}

// Leaving aside `array`, which only says whom the request is for.
bool has_only(const JsonFields& fields, std::initializer_list<std::string_view> keys) {
  return std::ranges::all_of(fields.raw(), [&](const auto& field) {
    const std::string_view key = field.key();
    return key == "array" || std::ranges::count(keys, key) > 0;
  });
}

bool changes_time_limit(const JsonFields& fields) {
  return fields.has("time_limit_seconds") || fields.has("extend_seconds");
}

bool only_time_limit(const JsonFields& fields) { return has_only(fields, {"time_limit_seconds", "extend_seconds"}); }

void check_may_update(const JobContext& context, const Job& job, const JsonFields& fields, const Caller& caller) {
  if (!fields.has("first") || !has_only(fields, {"first"})) require_owner(caller, job, "change it");
  if (has_only(fields, {})) throw InputError{"there is nothing to change: give a time limit, a priority or a budget"};
  if (job.program) return;
  // The engine's copy would undo any other change the next time that it was read.
  const auto cluster = context.clusters().find(job.cluster);
  const bool follows = cluster != context.clusters().end() && cluster->second.abilities.time_limits;
  if (has_only(fields, {"first", "begin_at"}) || (follows && only_time_limit(fields))) return;
  refuse_change(job, fmt::format("was submitted to its engine as {}: change it there, with scontrol or kubectl",
                                 in_quotes(job.handle)));
}

void check_may_put_first(const JobContext& context, const Job& job, const Caller& caller) {
  if (BudgetRights{context.budgets(), caller}.manages(budget_path(context, job.request.budget))) return;
  throw Denied{Denial::forbidden, fmt::format("only a manager of budget {} may put a job first: ask one",
                                              budget_path(context, job.request.budget))};
}

Duration new_time_limit(const JobContext& context, const Job& job, const JsonFields& fields) {
  const std::optional<Duration> extension = fields.duration("extend_seconds");
  if (extension && fields.has("time_limit_seconds")) throw InputError{"give a time limit or an extension, not both"};
  if (extension && !job.time_limit) refuse_change(job, "has no time limit to extend: give it one, without the +");
  const Duration limit = extension ? *job.time_limit + *extension : *fields.duration("time_limit_seconds");
  if (limit > kLongestDuration) throw InputError{"that time limit is over a hundred years: give a shorter one"};

  const RunRecord* run = context.live_run(job.id());
  const Duration running_for = run != nullptr && run->started ? context.now() - run->start : Duration{};
  // An engine counts its own limit from the start of each run.
  const Duration used = running_for + (job.program ? job.worked - job.limit_from : Duration{});
  if (used > Duration{} && limit <= used) {
    throw InputError{fmt::format("job {} has already run for {}: give a longer time limit, or cancel it",
                                 to_string(job.id()), format_rough_duration(used))};
  }
  return limit;
}

bool is_ending(const JobContext& context, const Job& job) {
  const RunRecord* run = context.live_run(job.id());
  return run != nullptr && run->stop && !requeues(run->stop->reason.cause);
}

std::optional<BudgetId> budget_asked_for(const Context& context, const Job& job, const JsonFields& fields) {
  const std::optional<std::string> budget = fields.text("budget");
  if (!budget) return std::nullopt;
  const BudgetChoice choice = choose_budget(context, {.person = job.request.person, .budget = *budget});
  if (choice.to_open) fields.refuse("budget", "does not exist yet; `bursar budget list` shows those that do");
  return choice.budget;
}

// For a queued job.
JobSpec updated_spec(const JobContext& context, const Job& job, const JsonFields& fields,
                     std::optional<BudgetId> budget) {
  const std::shared_ptr<const ServerSettings> settings = context.settings();
  JobSpec spec = job.spec();
  read_fields(fields, settings->limits, spec);
  read_begin(context, fields, spec);
  if (changes_time_limit(fields)) spec.time_limit = new_time_limit(context, job, fields);
  check_spec(spec);
  const Settings policy = policy_for(settings->policy, spec.request.clusters);
  set_terms(spec,
            {.min_runtime = asked_min_runtime(fields, policy).value_or(uncut_min_runtime(job, policy)),
             .grace = job.request.grace},
            *settings);
  // A manager's word holds in their own budget only.
  if (budget && std::exchange(spec.request.budget, *budget) != *budget) spec.request.first = false;
  rejoin_reservation(context, spec, job);
  return spec;
}

// Each list that is given takes the place of the one that it had.
std::optional<Dependencies> updated_dependencies(const JobContext& context, const Jobs& jobs,
                                                 const Selection& selection, const JsonFields& fields) {
  if (!fields.has("after") && !fields.has("after_ok")) return std::nullopt;
  const Job& job = selection.named;
  if (!selection.whole_array &&
      live_jobs_meant(context.live_jobs(), job, true) != std::vector{JobRange{job.id(), job.id()}}) {
    refuse_change(
        job, fmt::format("waits with the rest of its array: change them all, by the id {}", to_string(job.array->id)));
  }
  Dependencies dependencies = load_dependencies(context.db(), *job.program);
  if (fields.has("after")) dependencies.after = dependencies_in(context, fields, "after");
  if (fields.has("after_ok")) {
    dependencies.after_ok = dependencies_in(context, fields, "after_ok");
  } else if (std::ranges::any_of(dependencies.after_ok, [&](JobRange needed) {
               return first_unsuccessful(context.db(), needed).has_value();
             })) {
    refuse_change(job, "needed a job that did not complete: give after_ok too");
  }
  jobs.check_dependencies(*job.program, dependencies);
  return dependencies;
}

// What an update will do, once every check has passed.
struct Update {
  std::vector<const Job*> changed;
  // The jobs of an array are mostly alike. Each of these is for those from one place among them until the next.
  std::map<std::size_t, JobSpec> specs;
  std::size_t running = 0;  // How many jobs take less than all of it.

  void add(const Job& job, JobSpec spec) {
    specs.emplace_hint(specs.end(), changed.size(), std::move(spec));
    changed.push_back(&job);
  }

  [[nodiscard]] JobSpec spec_at(std::size_t place) const {
    JobSpec spec = std::prev(specs.upper_bound(place))->second;
    spec.request.id = changed[place]->id();
    return spec;
  }
};

void plan_for_running(const JobContext& context, const Job& job, bool whole_array, const JsonFields& fields,
                      Update& update) {
  const bool too_late = is_ending(context, job);
  if (too_late || !only_time_limit(fields)) {
    if (!whole_array) {
      refuse_change(job, too_late ? "is already ending; `bursar resubmit` runs it again"
                                  : "is running, so only its time limit can change; for the rest it must be queued, as "
                                    "after `bursar hold`");
    }
    ++update.running;
  }
  if (too_late || !changes_time_limit(fields)) return;
  JobSpec spec = job.spec();
  spec.time_limit = new_time_limit(context, job, fields);
  check_spec(spec);
  update.add(job, std::move(spec));
}

void plan_for_queued(const JobContext& context, const Job& job, const JsonFields& fields,
                     std::optional<BudgetId> budget, Update& update) {
  JobSpec spec = updated_spec(context, job, fields, budget);
  if (spec.request != job.request) {
    if (const auto admission = context.scheduler().check(spec.request); !admission)
      throw InputError{admission.error().message};
  }
  update.add(job, std::move(spec));
}

Update plan_update(const JobContext& context, const Selection& selection, const JsonFields& fields,
                   const Caller& caller) {
  Update update;
  const std::optional<BudgetId> budget = budget_asked_for(context, selection.named, fields);
  std::optional<JobSpec> last_asked;  // Of the job before, unless what it has run bears on its time limit.
  for (const Job* job : selection.jobs) {
    if (last_asked) last_asked->request.id = job->id();
    if (job->runs == 0 && job->spec() == last_asked) {
      update.changed.push_back(job);
      continue;
    }
    last_asked = job->runs == 0 ? std::optional{job->spec()} : std::nullopt;
    if (fields.has("first")) check_may_put_first(context, *job, caller);
    if (job->has_run()) {
      plan_for_running(context, *job, selection.whole_array, fields, update);
    } else {
      plan_for_queued(context, *job, fields, budget, update);
    }
  }
  if (update.changed.empty()) refuse_change(selection.named, "has no queued job left in its array to change");
  return update;
}

Selection select_own_jobs(const JobContext& context, const Request& request, std::string_view action) {
  const json::object body = request.json();
  const JsonFields fields{body};
  fields.allow_only({"array"});
  Job named = context.job(job_id_in(request));
  require_owner(request.caller, named, action);
  return select_jobs(context, std::move(named), fields);
}

bool is_held_by_another(const Job& job) { return !job.held_by.empty() && job.held_by.get() != job.request.person; }

}  // namespace

Response update_jobs(JobContext& context, Jobs& jobs, const Request& request) {
  static const std::vector<std::string_view> keys = update_keys();
  const json::object body = request.json();
  const JsonFields fields{body};
  fields.allow_only(keys);
  Job named = context.job(job_id_in(request));
  check_may_update(context, named, fields, request.caller);
  const Selection selection = select_jobs(context, std::move(named), fields);
  const Update update = plan_update(context, selection, fields, request.caller);
  const std::optional<Dependencies> dependencies = updated_dependencies(context, jobs, selection, fields);

  if (dependencies) jobs.set_dependencies(*selection.named.program, *dependencies);
  const bool new_limit = changes_time_limit(fields);
  for (std::size_t place = 0; place < update.changed.size(); ++place) {
    const Job& job = *update.changed[place];
    JobSpec spec = update.spec_at(place);
    const std::optional<Duration> limit = spec.time_limit;
    if (!job.has_run()) jobs.change(job, {.spec = std::move(spec)});
    if (new_limit) jobs.set_time_limit(job, *limit);
  }

  std::vector<std::string> warnings;
  const Job& shown = *update.changed.front();
  if (!shown.has_run()) append_admission_warnings(warnings, context.scheduler(), shown.request);
  if (update.running > 0) {
    warnings.push_back(fmt::format("this leaves out {}, of which only the time limit can change",
                                   counted(update.running, "running job")));
  }
  return changed_jobs(context, shown, update.changed, warnings);
}

Response hold_jobs(JobContext& context, Jobs& jobs, const Request& request) {
  Selection selection = select_own_jobs(context, request, "hold it");
  const auto would_end = [](const Job* job) { return job->has_run() && !job->request.resume; };
  if (!selection.whole_array && would_end(selection.jobs.front())) {
    refuse_change(selection.named, "said --no-resume, so to stop it would end it: cancel it if you mean that");
  }
  std::vector<std::string> warnings;
  if (const std::size_t left = std::erase_if(selection.jobs, would_end); left > 0) {
    warnings.push_back(
        fmt::format("this leaves out {} with --no-resume, which a stop would end", counted(left, "running job")));
  }
  const LifeEvent held = event::Held{request.caller.person};
  // From the last, so that no slot that comes free is given to a job that is about to be held.
  for (const Job* job : selection.jobs | std::views::reverse) {
    if (!is_held_by_another(*job)) jobs.apply(job->id(), held);
  }
  return changed_jobs(context, context.job(selection.named.id()), selection.jobs, warnings);
}

Response release_jobs(JobContext& context, Jobs& jobs, const Request& request) {
  Selection selection = select_own_jobs(context, request, "release it");
  for (const Job* job : selection.jobs) {
    if (!is_held_by_another(*job) || request.caller.administrator) continue;
    throw Denied{Denial::forbidden, fmt::format("job {} is held by {}, so only an administrator may release it",
                                                to_string(job->id()), job->held_by.get())};
  }
  const Job& named = selection.named;
  if (!selection.whole_array && named.held_by.empty() && (named.has_run() || named.hold == Hold::engine)) {
    refuse_change(named, fmt::format("is {}, so bursar cannot release it",
                                     named.has_run() ? name_of(named.state) : "held by its engine"));
  }
  std::erase_if(selection.jobs,
                [](const Job* job) { return job->held_by.empty() && (job->has_run() || job->hold != Hold::restored); });
  for (const Job* job : selection.jobs) jobs.apply(job->id(), event::Released{});
  return changed_jobs(context, context.job(named.id()), selection.jobs, {});
}

}  // namespace bursar
