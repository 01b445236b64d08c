#include "server/jobs/submission.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <set>

#include "formats/base64.hpp"
#include "formats/durations.hpp"
#include "formats/json.hpp"
#include "formats/quantities.hpp"
#include "formats/text.hpp"
#include "os/run_program.hpp"
#include "server/jobs/job_table.hpp"
#include "server/jobs/jobs.hpp"
#include "server/jobs/patterns.hpp"
#include "server/jobs/terms.hpp"
#include "server/server.hpp"

namespace bursar {
namespace {

constexpr int kLargestCount = 1'000'000;  // Of nodes, or of GPUs on each: their product must fit an int too.
constexpr int kMostDependencies = 100'000;
constexpr std::size_t kLongestGivenName = 64;

// A program's arguments and variables end at a NUL, and PostgreSQL cannot store one.
void refuse_nul(std::string_view field, const json::value& value) {
  if (const json::string* text = value.if_string(); text != nullptr && std::string_view{*text}.contains('\0')) {
    throw InputError{fmt::format("{} holds a NUL character; remove it", field)};
  }
  if (const json::array* array = value.if_array()) {
    for (const json::value& each : *array) refuse_nul(field, each);
  }
  if (const json::object* object = value.if_object()) {
    for (const auto& each : *object) refuse_nul(field.empty() ? std::string_view{each.key()} : field, each.value());
  }
}

std::vector<std::string> environment_in(const JsonFields& fields) {
  std::vector<std::string> variables;
  const std::optional<JsonFields> environment = fields.object("environment");
  if (!environment) return variables;
  variables.reserve(environment->raw().size());
  for (const auto& each : environment->raw()) {
    const std::string_view name = each.key();
    if (name.empty() || name.contains('=') || name.contains('\0')) {
      throw InputError{fmt::format("{} is no name for a variable: write NAME=value", in_quotes(name))};
    }
    if (!each.value().is_string()) environment->refuse(name, "must be text");
    variables.emplace_back(name).append("=").append(each.value().get_string());
  }
  return variables;
}

std::string script_in(const JsonFields& fields) {
  const std::optional<std::string> encoded = fields.text("script_base64");
  if (!encoded) return fields.text("script").value_or("");
  if (fields.has("script")) throw InputError{"give script or script_base64, not both"};
  std::optional<std::string> bytes = bytes_of_base64(*encoded);
  if (!bytes) fields.refuse("script_base64", "is not base64; encode it with padding, and on one line");
  return std::move(*bytes);
}

std::string checkpoint_dir_in(const JsonFields& fields, const Program& program) {
  const std::string named = fields.text("checkpoint_dir").value_or("");
  if (named.empty()) return {};
  if (!program.image.empty()) {
    throw InputError{
        "bursar cannot see into a container's folders: leave out --checkpoint-dir, and call `bursar saved`"};
  }
  if (named.starts_with('/')) return named;
  if (program.directory.empty()) fields.refuse("checkpoint_dir", "must be an absolute path, unless directory is given");
  return fmt::format("{}/{}", fmt::join(split(program.directory, '%'), "%%"), named);
}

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

Program program_in(const JsonFields& fields) {
  Program program{.command = fields.texts("command"),
                  .script = script_in(fields),
                  .directory = fields.text("directory").value_or(""),
                  .environment = environment_in(fields),
                  .output = fields.text("output").value_or(""),
                  .error = fields.text("error").value_or(""),
                  .image = fields.text("image").value_or(""),
                  .kube_namespace = fields.text("namespace").value_or(""),
                  .terminal = fields.flag("terminal").value_or(false)};
  program.signal = fields.parsed("signal", parse_signal).value_or(program.signal);
  program.signal_batch_only = fields.flag("signal_batch_only").value_or(false);
  const bool has_command = !program.command.empty() && !program.command.front().empty();
  if (!has_command && program.script.empty() && program.image.empty()) {
    throw InputError{"there is nothing to run: give a command or a script"};
  }
  if (!program.directory.empty() && !program.directory.starts_with('/')) {
    fields.refuse("directory", "must be an absolute path");
  }
  return program;
}

std::string name_from(const Program& program) {
  if (!program.script.empty()) return "script";
  const std::string& first = program.command.empty() ? program.image : program.command.front();
  return valid_utf8(std::filesystem::path{first}.filename().string().substr(0, kLongestGivenName));
}

void read_shape(JobRequest& request, const JsonFields& fields) {
  request.nodes = static_cast<int>(fields.integer("nodes", 1, kLargestCount).value_or(1));
  request.each.gpus = static_cast<int>(fields.integer("gpus", 0, kLargestCount).value_or(1));
  if (std::int64_t{request.nodes} * request.each.gpus > kLargestCount) {
    throw InputError{
        fmt::format("no cluster has {} GPUs on each of {} nodes: ask for fewer", request.each.gpus, request.nodes)};
  }
  request.each.millicpus = fields.parsed("cpus", [](std::string_view text) { return parse_cpus(text); }).value_or(0);
  request.each.memory_mib = fields.count("memory_mib").value_or(0);
  request.gpu_type = fields.text("gpu_type").value_or("");
}

void read_terms(Submission& submission, const JsonFields& fields, const ServerSettings& settings) {
  Job& job = submission.job;
  JobRequest& request = job.request;
  job.time_limit = asked_time_limit(fields);
  job.retries = static_cast<int>(fields.integer("retries", 0, settings.limits.max_retries).value_or(0));
  job.webhook = fields.text("webhook").value_or("");

  const std::optional<Duration> asked = asked_min_runtime(fields, settings.policy);
  request.min_runtime = asked.value_or(std::min(settings.policy.default_min_runtime, settings.policy.max_min_runtime));
  if (job.time_limit && *job.time_limit < request.min_runtime) {
    request.min_runtime = *job.time_limit;
    if (fields.has("min_runtime_seconds")) {
      submission.warnings.push_back(
          fmt::format("the minimum runtime is cut to the time limit, {}", format_duration(*job.time_limit)));
    }
  }
  const std::optional<Duration> warning = fields.duration("warning_seconds");
  const Duration longest = longest_grace(settings.policy, request.min_runtime);
  request.grace =
      fields.duration("grace_seconds").value_or(std::min(warning.value_or(settings.policy.default_grace), longest));
  if (warning > longest && !fields.has("grace_seconds")) {
    submission.warnings.push_back(
        fmt::format("the grace is cut to {}, the most that this job may have", format_duration(longest)));
  }
  request.restart = settings.restart;
  request.priority = asked_priority(fields).value_or(0);
  request.resume = fields.flag("resume").value_or(true);
}

// The jobs that these ids stand for: an array's id stands for all of its jobs.
std::vector<JobId> dependencies_in(const Control& control, const JsonFields& fields, std::string_view field) {
  std::set<JobId> ids;
  const auto add = [&](const Job& job) {
    if (field == "after_ok" && job.has_ended() && job.state != JobState::completed) {
      throw InputError{fmt::format("job {} has ended as {}, so a job that needs it to complete would never run",
                                   to_string(job.id()), name_of(job.state))};
    }
    ids.insert(job.id());
    if (ids.size() > kMostDependencies) fields.refuse(field, "names too many jobs; chain them in stages");
  };
  for (const std::int64_t number : fields.integers(field)) {
    const JobId id{number};
    if (ids.contains(id)) continue;
    const std::optional<Job> job = load_job(control.db(), id);
    if (!job) throw InputError{fmt::format("there is no job {} to come after; `bursar jobs --all` lists them", number)};
    add(*job);
    if (job->array && job->array->id == id)
      for_each_job(control.db(), "WHERE array_id = ?", std::array<SqlValue, 1>{id}, add);
  }
  return {ids.begin(), ids.end()};
}

// Throws unless the caller's job can run on this cluster, with no more rights than the caller's own.
void check_cluster(const Cluster& cluster, const Program& program, const Caller& caller) {
  if (program.terminal && !cluster.abilities.terminals) {
    throw InputError{
        fmt::format("a terminal needs the local engine, and cluster {} runs on {}: use that engine's own tools",
                    cluster.name, cluster.engine_name)};
  }
  if (cluster.abilities.containers == program.image.empty()) {
    throw InputError{program.image.empty()
                         ? fmt::format("cluster {} runs containers: add --image", cluster.name)
                         : fmt::format("cluster {} does not run containers: leave out --image", cluster.name)};
  }
  if (!program.image.empty()) return;
  const bool vouched_for = caller.proof == Proof::peer_credentials || caller.proof == Proof::munge;
  if (!caller.uid || !caller.gid || (caller.uid == 0 && !vouched_for)) {
    throw HttpError{
        HttpStatus::forbidden,
        fmt::format("{} has no account here that a job may run as, and a token never runs one as root: submit "
                    "as an ordinary user, or through the server's socket",
                    in_quotes(caller.person))};
  }
  if (geteuid() != 0 && caller.uid != geteuid()) {
    throw HttpError{
        HttpStatus::forbidden,
        "this server is not root, so it runs jobs only for its own user: start your own, or ask for one as root"};
  }
}

bool has_had_nodes(const Control& control, const std::string& cluster) {
  return std::ranges::count(control.scheduler().clusters(), cluster) > 0;
}

// Those named, or else all that can run it.
std::vector<std::string> clusters_for(const Control& control, std::vector<std::string> named, const Program& program,
                                      const Caller& caller) {
  std::vector<std::string> known;
  for (const auto& [name, cluster] : control.clusters()) known.push_back(name);
  for (const std::string& name : named) {
    const auto cluster = control.clusters().find(name);
    if (cluster == control.clusters().end()) {
      throw InputError{
          fmt::format("there is no cluster {}: this server has {}", in_quotes(name), fmt::join(known, ", "))};
    }
    check_cluster(cluster->second, program, caller);
  }
  std::ranges::sort(named);
  named.erase(std::ranges::unique(named).begin(), named.end());
  if (!named.empty()) return named;

  std::exception_ptr objection;
  for (const auto& [name, cluster] : control.clusters()) {
    try {
      check_cluster(cluster, program, caller);
      named.push_back(name);
    } catch (const std::runtime_error&) {
      if (!objection) objection = std::current_exception();
    }
  }
  if (named.empty()) std::rethrow_exception(objection);
  const auto is_empty = [&](const std::string& name) { return !has_had_nodes(control, name); };
  if (!std::ranges::all_of(named, is_empty)) std::erase_if(named, is_empty);
  return named;
}

void check_room(const Control& control, const Submission& submission, const JobLimits& limits) {
  const std::size_t live = control.jobs().count_of(submission.job.request.person);
  if (std::cmp_less_equal(live + submission.job_count(), limits.max_jobs_per_person)) return;
  throw HttpError{HttpStatus::conflict,
                  fmt::format("you have {} queued or running, and may have {}: wait for some to end, or cancel some",
                              counted(live, "job"), with_thousands(limits.max_jobs_per_person))};
}

Admission admission_of(const Control& control, const Submission& submission) {
  const JobRequest& request = submission.job.request;
  const bool has_nodes = std::ranges::any_of(request.clusters, [&](const std::string& name) {
    return control.clusters().at(name).synced || has_had_nodes(control, name);
  });
  if (!has_nodes)
    throw HttpError{HttpStatus::unavailable, "the engine has not reported its nodes; `bursar status` says why"};

  std::optional<Scheduler> grown;
  if (submission.grown_tree) grown.emplace(control.scheduler()).set_budgets(*submission.grown_tree);
  const auto admission = (grown ? *grown : control.scheduler()).check(request);
  if (!admission) throw InputError{admission.error().message};
  return *admission;
}

}  // namespace

void refuse_in_shadow(const Control& control) {
  if (control.server().options().shadow) {
    throw HttpError{HttpStatus::conflict, "this server only watches (shadow mode): use the cluster's own commands"};
  }
}

Submission read_submission(const Control& control, const Request& request) {
  refuse_in_shadow(control);
  const json::value body = request.json();
  const JsonFields fields{body};
  fields.allow_only({"command",
                     "script",
                     "directory",
                     "environment",
                     "name",
                     "budget",
                     "gpus",
                     "nodes",
                     "cpus",
                     "memory_mib",
                     "gpu_type",
                     "clusters",
                     "min_runtime_seconds",
                     "debug",
                     "free",
                     "grace_seconds",
                     "signal",
                     "resume",
                     "time_limit_seconds",
                     "priority",
                     "retries",
                     "array",
                     "after",
                     "after_ok",
                     "output",
                     "error",
                     "image",
                     "namespace",
                     "terminal",
                     "webhook",
                     "script_base64",
                     "signal_batch_only",
                     "warning_seconds",
                     "account",
                     "checkpoint_dir"});
  refuse_nul("", body);
  const std::shared_ptr<const ServerSettings> settings = control.server().settings();
  const Caller& caller = request.caller;

  Submission submission{.program = program_in(fields), .by_administrator = caller.administrator};
  Job& job = submission.job;
  job.request = {.id = control.jobs().next_id(), .person = caller.person, .submitted = control.now()};
  job.name = asked_name(fields).value_or(name_from(submission.program));
  job.uid = caller.uid;
  job.gid = caller.gid.value_or(0);
  job.terminal = submission.program.terminal;
  job.checkpoint_dir = checkpoint_dir_in(fields, submission.program);
  read_shape(job.request, fields);
  read_terms(submission, fields, *settings);

  job.request.clusters = clusters_for(control, fields.texts("clusters"), submission.program, caller);
  const std::string& only = job.request.clusters.front();
  if (job.request.clusters.size() == 1 && control.has_own_queue(only)) job.cluster = only;

  const auto read_array = [&](std::string_view text) { return parse_array(text, settings->limits.max_array_size); };
  if (std::optional<ArrayShape> array = fields.parsed("array", read_array)) {
    submission.array_indices = std::move(array->indices);
    submission.array_limit = array->limit;
    if (!submission.program.script.empty()) describe_array(submission.program, submission.array_indices);
  }
  submission.dependencies = {.after = dependencies_in(control, fields, "after"),
                             .after_ok = dependencies_in(control, fields, "after_ok")};
  check_room(control, submission, settings->limits);

  const std::optional<std::string> budget = fields.text("budget");
  BudgetChoice choice = choose_budget(
      control,
      {.person = caller.person, .budget = budget.value_or(fields.text("account").value_or("")), .is_account = !budget});
  job.request.budget = choice.budget;
  submission.grown_tree = std::move(choice.grown_tree);
  submission.admission = admission_of(control, submission);
  control.server().observers().vet(job);
  return submission;
}

}  // namespace bursar
