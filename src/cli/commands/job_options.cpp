#include "cli/commands/job_options.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <limits>
#include <thread>

#include "cli/framework/output.hpp"
#include "cli/jobs/git_state.hpp"
#include "cli/jobs/job_environment.hpp"
#include "cli/jobs/job_folders.hpp"
#include "cli/jobs/job_id.hpp"
#include "cli/jobs/job_text.hpp"
#include "formats/durations.hpp"
#include "formats/json.hpp"
#include "formats/quantities.hpp"
#include "formats/text.hpp"
#include "formats/times.hpp"
#include "os/error.hpp"

namespace bursar {
namespace {

constexpr std::chrono::seconds kSubmitTimeout{30};

using FieldReader = json::value (*)(std::string_view);

json::value text_field(std::string_view text) { return json::string{text}; }
json::value count_field(std::string_view text) { return parse_count(text); }
json::value least_nodes_field(std::string_view text) { return parse_node_range(text).least; }
json::value most_nodes_field(std::string_view text) { return parse_node_range(text).most; }
json::value memory_field(std::string_view text) { return parse_memory(text); }
json::value cpus_field(std::string_view text) { return parse_cpus(text) / 1000.0; }
json::value signal_field(std::string_view text) { return parse_signal(text.substr(text.starts_with("B:") ? 2 : 0)); }
json::value seconds_field(std::string_view text) { return json_seconds(parse_duration(text)); }
json::value time_field(std::string_view text) { return json_time(parse_future_time(text, wall_time())); }
json::value priority_field(std::string_view text) {
  return parse_integer(text, std::numeric_limits<int>::min(), std::numeric_limits<int>::max());
}

struct JobField {
  std::string_view option;
  std::string_view field;
  FieldReader read;
};

constexpr auto kSingleFields = std::to_array<JobField>({
    {"budget", "budget", text_field},
    {"reservation", "reservation", text_field},
    {"gpus", "gpus", count_field},
    {"nodes", "nodes", least_nodes_field},
    {"nodes", "max_nodes", most_nodes_field},
    {"cpus", "cpus", cpus_field},
    {"memory", "memory_mib", memory_field},
    {"gpu-memory", "gpu_memory_mib", memory_field},
    {"on-preempt", "on_preempt", text_field},
    {"gpu-type", "gpu_type", text_field},
    {"min-runtime", "min_runtime_seconds", seconds_field},
    {"grace", "grace_seconds", seconds_field},
    {"signal", "signal", signal_field},
    {"time-limit", "time_limit_seconds", seconds_field},
    {"priority", "priority", priority_field},
    {"name", "name", text_field},
    {"image", "image", text_field},
    {"namespace", "namespace", text_field},
    {"array", "array", text_field},
    {"retries", "retries", count_field},
    {"output", "output", text_field},
    {"error", "error", text_field},
    {"checkpoint-dir", "checkpoint_dir", text_field},
    {"webhook", "webhook", text_field},
    {"begin", "begin_at", time_field},
});

json::value job_id_field(std::string_view text) { return parse_job_id(text); }

constexpr auto kListFields = std::to_array<JobField>({
    {"cluster", "clusters", text_field},
    {"notify-on", "notify_on", text_field},
    {"notify-to", "notify_to", text_field},
    {"mount", "mounts", text_field},
    {"after", "after", job_id_field},
    {"after-ok", "after_ok", job_id_field},
});

json::value read_field(const JobField& field, std::string_view text) {
  return about(fmt::format("--{}", field.option), [&] { return field.read(text); });
}

// --min-runtime, --debug and --free each answer the same question.
void choose_protection(const Arguments& arguments, json::object& job) {
  std::vector<std::string_view> chosen;
  for (const std::string_view option : {"min-runtime", "debug", "free"}) {
    if (arguments.has(option)) chosen.push_back(option);
  }
  if (chosen.empty()) return;
  if (chosen.size() > 1)
    throw InputError(fmt::format("--{} contradict each other: keep one", fmt::join(chosen, " and --")));
  for (const std::string_view field : {"min_runtime_seconds", "debug", "free"}) job.erase(field);
  if (chosen.front() != "min-runtime") job[chosen.front()] = true;
}

void add_labels(const Arguments& arguments, json::object& job) {
  for (const std::string& label : arguments.values("label")) {
    const std::size_t equals = label.find('=');
    if (equals == 0 || equals == std::string::npos) {
      throw InputError(fmt::format("--label {} is no label: write --label KEY=VALUE", in_quotes(label)));
    }
    json::value& labels = job["labels"];
    (labels.is_object() ? labels.get_object() : labels.emplace_object())[label.substr(0, equals)] =
        label.substr(equals + 1);
  }
}

std::string job_directory(std::string_view asked) {
  std::error_code missing;
  std::filesystem::path directory = asked;
  if (!directory.is_absolute()) {
    directory = std::filesystem::current_path(missing);
    if (missing) throw InputError("this folder no longer exists: change to one that does, or give --chdir");
    if (!asked.empty()) directory = (directory / asked).lexically_normal();
  }
  if (!is_valid_utf8(directory.native())) throw InputError("the job's folder has a name that is not UTF-8: rename it");
  return directory;
}

std::string own_umask() {
  const mode_t mask = ::umask(S_IRWXG | S_IRWXO);
  ::umask(mask);
  return fmt::format("{:04o}", mask);
}

std::string new_idempotency_key() {
  std::array<std::uint64_t, 2> random{};
  or_throw(::getentropy(random.data(), sizeof random), "getentropy");
  return fmt::format("{:016x}{:016x}", random[0], random[1]);
}

// Once a request may have arrived, only an answer tells whether the job exists. Its key makes asking again safe.
ApiReply send_until_answered(const Client& client, const ApiRequest& request) {
  std::optional<std::chrono::steady_clock::time_point> deadline;
  for (;;) {
    try {
      return client.send(request);
    } catch (const Unreachable& failure) {
      if (!deadline && dynamic_cast<const ConnectionLost*>(&failure) == nullptr) throw;
      const auto now = std::chrono::steady_clock::now();
      if (!deadline) deadline = now + kSubmitTimeout;
      if (now > *deadline) {
        throw Unreachable(
            "the server went away and may have accepted the job: check `bursar jobs` before trying again");
      }
    }
    std::this_thread::sleep_for(std::chrono::milliseconds{200});
  }
}

}  // namespace

std::vector<Option> job_options() {
  return {
      {.name = "budget",
       .value = "PATH",
       .help = "The budget to spend (default: your only one, or your chosen one)",
       .completes = Completes::budget},
      {.name = "reservation", .value = "NAME", .help = "Run in this reservation, protected until it ends"},
      {.name = "gpus", .value = "N", .help = "GPUs on each node (default: 1)"},
      {.name = "gpu-memory",
       .value = "SIZE",
       .help = "Only this part of one GPU, such as 10G, charged as that fraction"},
      {.name = "nodes",
       .value = "N[-MOST]",
       .help = "Nodes, which start and stop together; of a range, each run takes the most that it can (default: 1)"},
      {.name = "cpus", .value = "N", .help = "CPUs on each node"},
      {.name = "memory", .value = "SIZE", .help = "Memory on each node, such as 64G"},
      {.name = "cluster", .value = "NAME", .help = "A cluster that it may run on", .repeats = true},
      {.name = "gpu-type",
       .value = "TYPE",
       .help = "Only GPUs of this type, such as h100; mixed lets its nodes differ"},
      {.name = "min-runtime",
       .value = "DURATION",
       .help = "How long each run is protected from preemption (default: 1h, or a shorter time limit)"},
      {.name = "debug", .help = "A short minimum runtime, so that a small job starts through the debug lane"},
      {.name = "free", .help = "Use idle GPUs only: never charged, and never protected"},
      {.name = "grace", .value = "DURATION", .help = "The time between the stop signal and the kill (default: 30s)"},
      {.name = "signal",
       .value = "NAME",
       .help = "The stop signal; B:NAME sends it to a script's own shell alone (default: TERM)"},
      {.name = "on-preempt",
       .value = "ACTION",
       .help = "restart, or suspend to go on where it was (default: suspend for a session, where the machine can)"},
      {.name = "no-resume", .help = "End the job when it is preempted, instead of requeueing it"},
      {.name = "time-limit", .value = "DURATION", .help = "End the job when its runs add up to this"},
      {.name = "priority", .value = "N", .help = "Higher goes first among your own jobs in the budget (default: 0)"},
      {.name = "name", .value = "NAME", .help = "What listings call it"},
      {.name = "label", .value = "KEY=VALUE", .help = "A label to find it by", .repeats = true},
      {.name = "env", .value = "NAME=VALUE", .help = "Set a variable; NAME alone passes yours on", .repeats = true},
      {.name = "chdir",
       .value = "DIR",
       .help = "The folder to run in (default: this one)",
       .completes = Completes::folder},
      {.name = "image", .value = "IMAGE", .help = "Run it in this container image, which sees only --env"},
      {.name = "mount",
       .value = "DIR[:INSIDE[:ro]]",
       .help = "Let the container see this too, besides your home, the job's folder and its checkpoints",
       .repeats = true,
       .completes = Completes::file},
      {.name = "namespace", .value = "NAME", .help = "Kubernetes: the namespace to run in"},
  };
}

std::vector<Option> batch_job_options() {
  std::vector<Option> options = job_options();
  options.insert(
      options.end(),
      {
          {.name = "after", .value = "ID", .help = "Start after this job has ended, however it ends", .repeats = true},
          {.name = "after-ok", .value = "ID", .help = "Start only if this job completes", .repeats = true},
          {.name = "hold", .help = "Wait until `bursar release`"},
          {.name = "begin", .value = "TIME", .help = "Start no sooner than this: 22:00, friday, 2026-03-04 or 3h"},
          {.name = "retries", .value = "N", .help = "Run it again after a failure, up to N times"},
          {.name = "output",
           .value = "FILE",
           .help = "Write standard output here too; %j is the id, %x the name, %A and %a the array and the index",
           .completes = Completes::file},
          {.name = "error", .value = "FILE", .help = "The same for standard error", .completes = Completes::file},
          {.name = "checkpoint-dir",
           .value = "DIR",
           .help = "Where it saves, so that bursar knows what a preemption costs; takes %j and the like",
           .completes = Completes::folder},
          {.name = "notify-on",
           .value = "EVENTS",
           .help = "Mail about these events of this job; see `bursar notify`",
           .repeats = true},
          {.name = "notify-to", .value = "ADDRESS", .help = "Where to (default: your mail address)", .repeats = true},
          {.name = "webhook", .value = "URL", .help = "Post here when it starts, is stopped and ends"},
      });
  return options;
}

void apply_job_options(const Arguments& arguments, json::object& job) {
  for (const auto& [name, values] : arguments.given) {
    for (const std::string& value : values) {
      if (!is_valid_utf8(value))
        throw InputError(fmt::format("{} is not UTF-8: spell it another way", in_quotes(value)));
    }
  }
  choose_protection(arguments, job);
  for (const JobField& field : kSingleFields) {
    if (arguments.has(field.option)) job[field.field] = read_field(field, arguments.at(field.option));
  }
  for (const JobField& field : kListFields) {
    if (!arguments.has(field.option)) continue;
    json::array& list = job[field.field].emplace_array();
    for (const std::string& value : arguments.values(field.option)) {
      for (const std::string_view item : split(value, ',')) list.push_back(read_field(field, item));
    }
  }
  if (arguments.has("signal")) job["signal_batch_only"] = arguments.at("signal").starts_with("B:");
  if (arguments.has("no-resume")) job["resume"] = false;
  if (arguments.has("notify-to")) job.emplace("notify_on", json::array{"ended"});
  if (arguments.has("hold")) job["hold"] = true;
  add_labels(arguments, job);
}

json::object job_body(const Arguments& arguments, json::object defaults) {
  json::object job = std::move(defaults);
  apply_job_options(arguments, job);

  // A pod has folders and variables of its own, and anyone who can read its Job can read them.
  const bool has_image = job.contains("image");
  const bool in_pod = has_image && runs_in_pod(Client{arguments}, job);
  const std::string directory = arguments.value("chdir").value_or(JsonFields{job}.text("directory").value_or(""));
  if (!in_pod || !directory.empty()) job["directory"] = in_pod ? directory : job_directory(directory);
  if (!job.contains("environment")) job["environment"] = has_image ? json::object{} : inherited_environment();
  if (!in_pod) job["environment"].as_object()["BURSAR_UMASK"] = own_umask();
  if (has_image && !in_pod) add_host_variables(job["environment"].as_object());
  for (const std::string& setting : arguments.values("env")) {
    if (add_variable(job["environment"].as_object(), setting)) continue;
    throw InputError(fmt::format("--env {} gives no variable a value: write --env NAME=VALUE", in_quotes(setting)));
  }
  add_git_state(in_pod ? "." : std::string{job["directory"].as_string()}, job);
  return job;
}

json::object submit_job(const Client& client, const json::object& body, std::string target) {
  require_job_folders(client, body);
  const ApiReply reply = send_until_answered(client, {.method = "POST",
                                                      .target = std::move(target),
                                                      .body = to_text(body),
                                                      .headers = {{"Idempotency-Key", new_idempotency_key()}}});
  json::object job = std::move(parse_json(reply.body).as_object());
  print_warnings(job);
  return job;
}

void print_warnings(const json::object& answer) {
  for (const std::string& warning : JsonFields{answer}.texts("warnings")) print_note(warning);
}

}  // namespace bursar
