#include <fmt/format.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <system_error>
#include <thread>

#include "cli/commands/commands.hpp"
#include "cli/commands/job_options.hpp"
#include "cli/framework/interrupts.hpp"
#include "cli/framework/output.hpp"
#include "cli/jobs/follow.hpp"
#include "cli/jobs/job_id.hpp"
#include "cli/jobs/job_program.hpp"
#include "cli/jobs/job_text.hpp"

namespace bursar {
namespace {

// Beside the thread that copies the log: says when the job is not running and why, and cancels it on Ctrl-C.
class Companion {
 public:
  Companion(const Client& client, std::int64_t job, const Interrupts& interrupts)
      : client_{client},
        job_{job},
        interrupts_{interrupts},
        thread_{[this](const std::stop_token& stop) { keep(stop); }} {}

  [[nodiscard]] int signal() const { return signal_; }

  void cancel() const { client_.post(job_target(job_, "/cancel")); }

 private:
  void keep(const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      if (const auto signal = interrupts_.wait(std::chrono::seconds{2}, stop)) interrupted(*signal);
      if (stop.stop_requested()) return;
      try {
        if (signal_ == 0) narrate();
        if (signal_ != 0 && !cancelled_) cancel();
        cancelled_ = signal_ != 0;
      } catch (const std::exception&) {
        continue;  // The other thread reports a server that is away, and a job that has ended.
      }
    }
  }

  void interrupted(int signal) {
    if (signal_.exchange(signal) == 0) {
      print_note(fmt::format("cancelling job {}; interrupt again to leave without waiting", job_));
      return;
    }
    if (!cancelled_) print_note(fmt::format("the server is away: run `bursar cancel {}` when it is back", job_));
    std::_Exit(exit_code_after(signal));
  }

  void narrate() {
    const json::value answer = client_.get(job_target(job_));
    const JsonFields job{answer};
    if (has_ended(job)) return;
    const std::string state = job.required_text("state");
    const std::string news =
        state == "running" ? state : fmt::format("{}: {}", state, situation_text(job, wall_time()));
    if (news != last_news_) print_note(fmt::format("job {} is {}", job_, news));
    last_news_ = news;
  }

  const Client& client_;
  std::int64_t job_;
  const Interrupts& interrupts_;
  std::atomic<int> signal_ = 0;
  bool cancelled_ = false;
  std::string last_news_ = "running";
  std::jthread thread_;
};

int run_job(const Arguments& arguments) {
  const JobProgram program = job_program(arguments);
  const json::object body = job_body(arguments, program.fields);
  if (body.contains("array")) throw InputError("`run` follows one job: give a script with --array to `bursar submit`");
  const Client client{arguments};
  const Interrupts interrupts;  // From before the job exists, so that no signal can leave it behind.
  (void)std::signal(SIGPIPE, SIG_IGN);
  const std::int64_t job = submit_job(client, body).at("id").as_int64();
  program.print_notes();

  const Companion companion{client, job, interrupts};
  try {
    follow_log(client, job);
  } catch (const std::system_error& failure) {
    companion.cancel();  // Nobody can read its output any more.
    if (failure.code() == std::errc::broken_pipe) return exit_code_after(SIGPIPE);
    throw;
  }
  const int code = report_ending(wait_for_job(client, job));
  return companion.signal() != 0 ? exit_code_after(companion.signal()) : code;
}

}  // namespace

Command run_command() {
  return {
      .name = "run",
      .summary = "Run a job, stream its output, and exit with its code",
      .details =
          "Ctrl-C cancels the job. Preemptions and restarts of the server are waited out. The job does not read "
          "this terminal: for that, use `bursar shell`.",
      .operands = {program_operand()},
      .options = batch_job_options(),
      .examples = {"bursar run --debug -- python -m pytest tests/gpu"},
      .run = run_job,
  };
}

}  // namespace bursar
