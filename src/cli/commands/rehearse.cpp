#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "cli/commands/commands.hpp"
#include "cli/commands/job_options.hpp"
#include "cli/framework/interrupts.hpp"
#include "cli/framework/output.hpp"
#include "cli/jobs/follow.hpp"
#include "cli/jobs/job_folders.hpp"
#include "cli/jobs/job_id.hpp"
#include "cli/jobs/job_program.hpp"
#include "cli/jobs/job_text.hpp"
#include "cli/jobs/rehearsal.hpp"
#include "formats/durations.hpp"

namespace bursar {
namespace {

constexpr Duration kUsualStopAfter = std::chrono::minutes{1};
constexpr Duration kRehearsalPoll{100};
constexpr Duration kTimeToFail = std::chrono::seconds{2};
constexpr std::ptrdiff_t kLinesShown = 20;
constexpr std::size_t kBytesShown = 8192;

struct Interrupted {
  int signal = 0;
};

// One job, which is cancelled however the rehearsal ends.
class Rehearsal {
 public:
  Rehearsal(const Client& client, const json::object& body)
      : client_{client}, id_{submit_job(client, body).at("id").as_int64()} {}

  // Empty if it ended by itself first.
  std::optional<json::object> play(Duration stop_after, bool named_folder) {
    print_note(fmt::format("job {} will be preempted {} after it starts", id_, format_duration(stop_after)));
    if (!await_start(1)) return std::nullopt;
    await([&] { return run_has_ended(1); }, stop_after);
    if (run_has_ended(1)) return std::nullopt;
    client_.post(job_target(id_, "/requeue"));
    await([&] { return run_has_ended(1); });
    const std::string first_output = log_from(0);
    await([&] { return first_saves().flag("pending") != true; });
    if (job().objects("runs").front().text("ending") == "exited") return std::nullopt;

    print_note("it was preempted, and is being resumed");
    const auto offset = first_saves().integer("log_bytes").value_or(std::ssize(first_output));
    const auto has_enough = [&] { return std::ranges::count(log_from(offset), '\n') >= kLinesShown; };
    if (await_start(2)) await([&] { return run_has_ended(2) || has_enough(); }, stop_after);
    await([&] { return run_has_ended(2); }, kTimeToFail);  // Those lines may have been a traceback.
    return rehearsal_findings(job(), first_lines(log_from(offset)), named_folder);
  }

  void say_why_it_ended() {
    print_note(fmt::format(
        "job {} ended before it could be preempted ({}): see `bursar logs {}`, or give a shorter --stop-after", id_,
        ending_text(job()), id_));
  }

  void cancel() {
    refresh();
    if (has_ended(job())) return;
    try {
      client_.post(job_target(id_, "/cancel"));
    } catch (const Refused&) {
      return;  // It has just ended.
    }
    await([&] { return has_ended(job()); });
  }

 private:
  [[nodiscard]] JsonFields job() const { return JsonFields{job_}; }
  [[nodiscard]] JsonFields first_saves() const {
    return job().objects("runs").front().required(&JsonFields::object, "saves");
  }
  [[nodiscard]] bool run_has_ended(std::size_t number) const {
    const std::vector<JsonFields> runs = job().objects("runs");
    return has_ended(job()) || (runs.size() >= number && runs[number - 1].has("ended_at"));
  }

  void refresh() {
    outlast_restarts([&] { job_ = client_.get(job_target(id_)); });
  }

  void await(const std::function<bool()>& condition, std::optional<Duration> limit = std::nullopt) {
    const auto began = std::chrono::steady_clock::now();
    for (refresh(); !condition() && (!limit || std::chrono::steady_clock::now() - began < *limit); refresh()) {
      if (const auto signal = interrupts_.wait(kRehearsalPoll)) throw Interrupted{*signal};
    }
  }

  bool await_start(std::size_t number) {
    const auto started = [&] {
      const std::vector<JsonFields> runs = job().objects("runs");
      return runs.size() >= number && runs[number - 1].flag("started") == true;
    };
    const auto settled = [&] { return started() || has_ended(job()); };
    await(settled, std::chrono::seconds{3});
    if (!settled()) print_note(fmt::format("it is queued: {}", situation_text(job(), wall_time())));
    await(settled);
    return started();
  }

  [[nodiscard]] std::string log_from(std::int64_t offset) const {
    std::string log;
    try {
      outlast_restarts(
          [&] { log = client_.send({.target = job_target(id_, fmt::format("/logs?offset={}", offset))}).body; });
    } catch (const Refused&) {
      log.clear();  // Its engine has none.
    }
    return log;
  }

  static std::string first_lines(const std::string& log) {
    std::size_t end = 0;
    for (std::ptrdiff_t lines = 0; lines < kLinesShown && end < log.size(); ++lines) {
      end = std::min(log.find('\n', end), log.size() - 1) + 1;
    }
    return log.substr(0, std::min(end, kBytesShown));
  }

  const Client& client_;
  Interrupts interrupts_;  // From before the job exists, so that no signal can leave it behind.
  std::int64_t id_;
  json::value job_;
};

// One job, at once, with nothing that would end it or run it again.
json::object as_rehearsal(json::object body, const Arguments& arguments) {
  if (body["resume"] == false) throw InputError{"a job that says --no-resume or --no-requeue has nothing to rehearse"};
  if (!arguments.has("min-runtime") && !arguments.has("free")) {
    body.erase("min_runtime_seconds");
    body["debug"] = true;
  }
  if (const auto array = JsonFields{body}.text("array")) body["array"] = array->substr(0, array->find_first_of("-,%"));
  for (const char* field : {"retries", "webhook"}) body.erase(field);
  // Most frameworks save somewhere under the job's folder.
  if (!runs_in_pod(Client{arguments}, body)) body.emplace("checkpoint_dir", ".");
  return body;
}

int rehearse(const Arguments& arguments) {
  const auto asked = arguments.value("stop-after");
  const Duration stop_after = asked ? about("--stop-after", [&] { return parse_duration(*asked); }) : kUsualStopAfter;
  const JobProgram program = job_program(arguments);
  const json::object body = job_body(arguments, program.fields);
  const Client client{arguments};
  Rehearsal rehearsal{client, as_rehearsal(body, arguments)};
  program.print_notes();

  std::optional<json::object> findings;
  try {
    try {
      findings = rehearsal.play(stop_after, body.contains("checkpoint_dir"));
    } catch (...) {
      rehearsal.cancel();
      throw;
    }
    if (findings) print_answer(arguments, *findings, rehearsal_text);
    if (!findings) rehearsal.say_why_it_ended();
    flush_output();
    rehearsal.cancel();
  } catch (const Interrupted& interrupted) {
    return exit_code_after(interrupted.signal);
  }
  return findings && findings->at("saved") == true && findings->at("second_run_failed_with").is_null() ? 0 : 1;
}

}  // namespace

Command rehearse_command() {
  std::vector<Option> options = batch_job_options();
  options.push_back({.name = "array", .value = "INDICES", .help = "Only the first is rehearsed"});
  options.push_back(
      {.name = "stop-after", .value = "DURATION", .help = "How long after its start to preempt it (default: 1m)"});
  return {
      .name = "rehearse",
      .summary = "Try whether a job survives a preemption",
      .details =
          "Runs the job through the debug lane, preempts it, resumes it and cancels it. It then says which processes "
          "were signalled, whether anything was saved and how long that took, shows how the second run began, and "
          "suggests --signal and --grace. It exits 1 if nothing was saved, or the second run failed.\n"
          "Without --checkpoint-dir, a write anywhere under the job's folder after the signal counts as a save.",
      .operands = {program_operand()},
      .options = std::move(options),
      .examples = {"bursar rehearse --gpus 2 -- python train.py", "bursar rehearse --stop-after 3m train.sbatch"},
      .json = true,
      .run = rehearse};
}

}  // namespace bursar
