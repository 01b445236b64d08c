#include "server/job_api/submission.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <filesystem>
#include <set>

#include "formats/durations.hpp"
#include "formats/text.hpp"
#include "os/run_program.hpp"
#include "server/base/denied.hpp"
#include "server/budgets/budgets.hpp"
#include "server/jobs/containers.hpp"
#include "server/jobs/job_records.hpp"
#include "server/jobs/patterns.hpp"
#include "server/jobs/session_programs.hpp"
#include "server/jobs/spec_json.hpp"
#include "server/jobs/terms.hpp"
#include "server/reservations/jobs_in_reservations.hpp"
#include "server/runtime/charge_unit.hpp"

namespace bursar {
namespace {

constexpr std::size_t kMostDependencies = 10'000;   // An array counts as one.
constexpr std::int64_t kMostJobsAwaited = 100'000;  // Here all its jobs count.
constexpr std::size_t kLongestGivenName = 64;
constexpr int kOneCpu = 1000;

// The rest of what sbatch says of an array. Each job's own index is added when it runs.
void describe_array(Program& program, const std::vector<int>& indices) {
  const auto set = [&](std::string_view name, auto value) {
    set_variable(program.environment, fmt::format("SLURM_ARRAY_TASK_{}={}", name, value));
  };
  set("COUNT", indices.size());
  set("MIN", indices.front());
  set("MAX", indices.back());
  set("STEP", indices.size() > 1 ? indices[1] - indices[0] : 1);
}

std::string name_from(const Program& program) {
  if (!program.script.empty()) return "script";
  // Everyone sees a name, and a whole command line may have been given as one word.
  const std::string& word = program.command.empty() ? program.image : program.command.front();
  const std::string first = word.substr(0, word.find_first_of(" \t\n="));
  return valid_utf8(std::filesystem::path{first}.filename().string().substr(0, kLongestGivenName));
}

void check_program(const Program& program, const JsonFields& request) {
  const bool has_command = !program.command.empty() && !program.command.front().empty();
  if (!has_command && program.script.empty() && program.image.empty()) {
    throw InputError{"there is nothing to run: give a command or a script"};
  }
  if (!program.directory.empty() && !program.directory.starts_with('/'))
    request.refuse("directory", "must be an absolute path");
}

std::string absolute_checkpoint_dir(const std::string& named, const Program& program, const JsonFields& request) {
  if (named.empty()) return {};
  if (named.starts_with('/')) return named;
  if (program.directory.empty())
    request.refuse("checkpoint_dir", "must be an absolute path, unless directory is given");
  if (program.directory.size() > PATH_MAX) request.refuse("directory", "is longer than a path can be; shorten it");
  return fmt::format("{}/{}", fmt::join(split(program.directory, '%'), "%%"), named);
}

void read_terms(Submission& submission, const JsonFields& request, const ServerSettings& settings) {
  JobSpec& spec = submission.spec;
  const std::optional<Duration> min_runtime =
      asked_min_runtime(request, policy_for(settings.policy, spec.request.clusters));
  const std::optional<Duration> warning = request.duration("warning_seconds");
  set_terms(spec, {.min_runtime = min_runtime, .grace = warning}, settings);
  if (request.has("min_runtime_seconds") && min_runtime > spec.request.min_runtime) {
    submission.warnings.push_back(
        fmt::format("the minimum runtime is cut to the time limit, {}", format_duration(*spec.time_limit)));
  }
  if (const std::optional<Duration> grace = request.duration("grace_seconds")) {
    spec.request.grace = *grace;  // One that is too long is refused, not cut.
  } else if (warning > spec.request.grace) {
    submission.warnings.push_back(
        fmt::format("the grace is cut to {}, the most that this job may have", format_duration(spec.request.grace)));
  }
}

void check_gpu_terms(const Cluster& cluster, const JobSpec& spec) {
  if (const auto why = spec.request.gpu_memory_mib > 0 ? cluster.engine->why_no_gpu_parts() : std::nullopt) {
    throw InputError{
        fmt::format("cluster {} has no parts of a GPU, since {}; leave out --gpu-memory", cluster.name, *why)};
  }
  if (const auto why = spec.on_preempt == OnPreempt::suspend ? cluster.engine->why_no_suspension() : std::nullopt) {
    throw InputError{
        fmt::format("cluster {} cannot suspend a job, since {}; leave out --on-preempt", cluster.name, *why)};
  }
}

// Throws unless the caller's job can run on this cluster, with no more rights than the caller's own.
void check_cluster(const Cluster& cluster, const Submission& submission, const Caller& caller) {
  const Program& program = submission.program.program;
  check_session(submission.spec, program, cluster.abilities);
  if (submission.spec.request.max_nodes > 0 && !cluster.abilities.node_ranges) {
    throw InputError{
        fmt::format("cluster {} runs on {}, where a job keeps one size for all its runs: give --nodes one "
                    "number, such as {}",
                    cluster.name, cluster.engine_name, submission.spec.request.nodes)};
  }
  check_gpu_terms(cluster, submission.spec);
  check_container(submission.spec, program, cluster.abilities);
  if (cluster.abilities.containers) {
    if (program.image.empty()) throw InputError{fmt::format("cluster {} runs containers: add --image", cluster.name)};
    return;
  }
  const bool vouched_for = caller.proof == Proof::peer_credentials || caller.proof == Proof::munge;
  if (!caller.uid || !caller.gid || (caller.uid == 0 && !vouched_for)) {
    throw Denied{Denial::forbidden,
                 fmt::format("{} has no account here that a job may run as, and a token never runs one as root: submit "
                             "as an ordinary user, or through the server's socket",
                             in_quotes(caller.person))};
  }
  if (geteuid() != 0 && caller.uid != geteuid()) {
    throw Denied{
        Denial::forbidden,
        "this server is not root, so it runs jobs only for its own user: start your own, or ask for one as root"};
  }
}

// What a person has typed into a session is in its memory, and nothing saves that.
OnPreempt usual_on_preempt(const Context& context, const JobSpec& spec) {
  const auto can_suspend = [&](const std::string& name) { return !context.engine(name)->why_no_suspension(); };
  const bool suspends = spec.is_session() && spec.request.resume && spec.request.most_nodes() == 1 &&
                        std::ranges::all_of(spec.request.clusters, can_suspend);
  return suspends ? OnPreempt::suspend : OnPreempt::restart;
}

bool has_had_nodes(const Context& context, const std::string& cluster) {
  return std::ranges::count(context.scheduler().clusters(), cluster) > 0;
}

// Those named, or else all that can run it.
std::vector<std::string> clusters_for(const Context& context, const Submission& submission, const Caller& caller) {
  std::vector<std::string> named = submission.spec.request.clusters;
  std::vector<std::string> known;
  for (const auto& [name, cluster] : context.clusters()) known.push_back(name);
  for (const std::string& name : named) {
    const auto cluster = context.clusters().find(name);
    if (cluster == context.clusters().end()) {
      throw InputError{
          fmt::format("there is no cluster {}: this server has {}", in_quotes(name), fmt::join(known, ", "))};
    }
    refuse_in_shadow(context, name);
    check_cluster(cluster->second, submission, caller);
  }
  std::ranges::sort(named);
  named.erase(std::ranges::unique(named).begin(), named.end());
  // A pod has none of the submitter's folders, so the same request would mean another thing elsewhere.
  const auto runs_pods = [&](const std::string& name) {
    const Cluster& cluster = context.clusters().at(name);
    return cluster.abilities.containers && !cluster.shadow;
  };
  const bool in_pod =
      !submission.program.program.image.empty() && std::ranges::any_of(named.empty() ? known : named, runs_pods);
  if (in_pod && !std::ranges::all_of(named, runs_pods))
    throw InputError{
        "a job with an image cannot wait both for Kubernetes and for another engine: name clusters of one"};
  if (!named.empty()) return named;

  std::exception_ptr objection;
  for (const auto& [name, cluster] : context.clusters()) {
    if (cluster.shadow) continue;
    if (in_pod && !runs_pods(name)) continue;
    try {
      check_cluster(cluster, submission, caller);
      named.push_back(name);
    } catch (const std::runtime_error&) {
      if (!objection) objection = std::current_exception();
    }
  }
  if (named.empty() && !objection) refuse_in_shadow(context, known.front());
  if (named.empty()) std::rethrow_exception(objection);
  const auto is_empty = [&](const std::string& name) { return !has_had_nodes(context, name); };
  if (!std::ranges::all_of(named, is_empty)) std::erase_if(named, is_empty);
  return named;
}

void keep_to_cluster(JobRequest& job, const ReservationRecord& reservation) {
  const std::string& cluster = reservation.terms.cluster;
  if (job.clusters.empty() || std::ranges::count(job.clusters, cluster) > 0) job.clusters = {cluster};
}

// Where there are no GPUs, a job that names no size gets one CPU, so that it is rationed and charged like any other.
void default_to_cpus(const Context& context, const JsonFields& asked, JobRequest& job) {
  if (asked.has("gpus") && job.each.gpus > 0) return;
  const auto counts_cpus = [&](const std::string& name) {
    return unit_of(context.scheduler(), name) == ChargeUnit::cpu;
  };
  const bool describes_a_gpu = !job.gpu_type.empty() || job.gpu_memory_mib > 0;
  if (!describes_a_gpu && std::ranges::all_of(job.clusters, counts_cpus)) job.each.gpus = 0;
  if (job.each.gpus == 0 && job.each.millicpus == 0 && std::ranges::any_of(job.clusters, counts_cpus)) {
    job.each.millicpus = kOneCpu;
  }
}

// A budget that the Scheduler lacks is tried on one with the same nodes, since a copy would cost as much as the queue.
// It is at the top of its tree, so the others do not matter.
Scheduler scheduler_with(const Budget& budget, const Scheduler& present) {
  Scheduler scheduler{present.settings(), present.now()};
  scheduler.set_budgets(BudgetTree::make({budget}).value());
  for (const NodeStatus& node : present.nodes()) scheduler.set_node(node.spec);
  return scheduler;
}

void check_admission(const Context& context, const Submission& submission) {
  const JobRequest& request = submission.spec.request;
  const bool has_nodes = std::ranges::any_of(request.clusters, [&](const std::string& name) {
    return context.clusters().at(name).synced || has_had_nodes(context, name);
  });
  if (!has_nodes) throw Denied{Denial::unavailable, "the engine has not reported its nodes; `bursar status` says why"};
  const Scheduler& scheduler = context.scheduler();
  const auto admission = submission.budget_to_open
                             ? scheduler_with(*submission.budget_to_open, scheduler).check(request)
                             : scheduler.check(request);
  if (!admission) throw InputError{admission.error().message};
}

}  // namespace

void refuse_in_shadow(const Context& context, std::string_view cluster) {
  if (!context.shadow(cluster)) return;
  throw Denied{
      Denial::conflict,
      fmt::format("this server only watches cluster {} (shadow mode): use the cluster's own commands", cluster)};
}

// An array's id stands for all of its jobs.
std::vector<JobRange> dependencies_in(const JobContext& context, const JsonFields& request, std::string_view key) {
  const std::vector<std::int64_t> listed = request.integers(key);
  const std::set<std::int64_t> ids{listed.begin(), listed.end()};
  if (ids.size() > kMostDependencies)
    request.refuse(key, "names too many jobs; name their array, or chain them in stages");
  std::vector<JobRange> ranges;
  std::int64_t jobs = 0;
  for (const std::int64_t id : ids) {
    if (!ranges.empty() && JobId{id} <= ranges.back().last) continue;
    const Job* live = context.live_job(JobId{id});
    const bool one_live_job = live != nullptr && (!live->array || live->array->id != live->id());
    const std::optional<JobRange> range =
        one_live_job ? JobRange{live->id(), live->id()} : jobs_called(context.db(), JobId{id});
    if (!range) throw InputError{fmt::format("there is no job {} to come after; `bursar jobs --all` lists them", id)};
    jobs += std::to_underlying(range->last) - id + 1;
    if (jobs > kMostJobsAwaited) request.refuse(key, "names too many jobs; chain them in stages");
    if (const auto ended =
            key == "after_ok" && !one_live_job ? first_unsuccessful(context.db(), *range) : std::nullopt) {
      throw InputError{fmt::format("job {} has ended as {}, so a job that needs it to complete would never run",
                                   to_string(ended->first), name_of(ended->second))};
    }
    ranges.push_back(*range);
  }
  return ranges;
}

void check_room(const JobContext& context, const Submission& submission, const JobLimits& limits) {
  const std::size_t live = context.live_jobs_of(submission.spec.request.person);
  if (std::cmp_less_equal(live + submission.job_count(), limits.max_jobs_per_person)) return;
  throw Denied{Denial::conflict,
               fmt::format("you have {} queued or running, and may have {}: wait for some to end, or cancel some",
                           counted(live, "job"), with_thousands(limits.max_jobs_per_person))};
}

void read_begin(const Context& context, const JsonFields& request, JobSpec& spec) {
  if (const std::optional<Time> begin = request.time("begin_at")) spec.begin = context.clock().from_wall(*begin);
}

void append_admission_warnings(std::vector<std::string>& warnings, const Scheduler& scheduler, const JobRequest& job) {
  if (const auto admission = scheduler.check(job)) append_warnings(warnings, scheduler.budgets(), job, *admission);
}

Submission read_submission(const JobContext& context, const Observers& observers, const Caller& caller,
                           const JsonFields& request) {
  static const std::vector<std::string_view> keys = submission_keys();
  request.allow_only(keys);
  const std::shared_ptr<const ServerSettings> settings = context.settings();

  Submission submission{.program = {.by_administrator = caller.administrator}};
  Program& program = submission.program.program;
  read_fields(request, settings->limits, program);
  check_program(program, request);

  JobSpec& spec = submission.spec;
  spec = {.request = {.id = context.next_job_id(), .person = caller.person, .submitted = context.now()},
          .name = name_from(program),
          .uid = caller.uid,
          .gid = caller.gid.value_or(0)};
  read_fields(request, settings->limits, spec);
  read_begin(context, request, spec);
  if (spec.request.max_nodes == spec.request.nodes) spec.request.max_nodes = 0;
  check_spec(spec);
  submission.held = request.flag("hold").value_or(false);
  spec.checkpoint_dir = absolute_checkpoint_dir(spec.checkpoint_dir, program, request);

  if (!spec.reservation_name.empty()) keep_to_cluster(spec.request, reservation_named(context, spec.reservation_name));
  spec.request.clusters = clusters_for(context, submission, caller);
  default_to_cpus(context, request, spec.request);
  if (!request.has("on_preempt")) spec.on_preempt = usual_on_preempt(context, spec);
  read_terms(submission, request, *settings);
  const std::string& only = spec.request.clusters.front();
  if (spec.request.clusters.size() == 1 && context.has_own_queue(only)) submission.cluster = only;

  submission.array = request.parsed(
      "array", [&](std::string_view text) { return parse_array(text, settings->limits.max_array_size); });
  if (submission.array && !program.script.empty()) describe_array(program, submission.array->indices);
  submission.program.dependencies = {.after = dependencies_in(context, request, "after"),
                                     .after_ok = dependencies_in(context, request, "after_ok")};
  check_room(context, submission, settings->limits);

  const std::optional<std::string> budget = request.text("budget");
  BudgetChoice choice = choose_budget_in(
      context,
      {.person = caller.person, .budget = budget.value_or(request.text("account").value_or("")), .is_account = !budget},
      spec.reservation_name);
  spec.request.budget = choice.budget;
  join_reservation(context, spec);
  submission.budget_to_open = std::move(choice.to_open);
  check_admission(context, submission);
  observers.vet(spec, submission.warnings);
  return submission;
}

}  // namespace bursar
