#include "engine/slurm/stop_protocol.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "engine/slurm/job_reader.hpp"
#include "formats/durations.hpp"

namespace bursar {
namespace {

constexpr Duration kSlurmLimitPeriod = std::chrono::seconds{30};  // How often slurmctld looks at time limits.
constexpr Duration kStepAllowance = std::chrono::seconds{15};
constexpr Duration kOvertimeLead = std::chrono::seconds{10};

bool is_to_stop(const SlurmRun& run, const JobRow& row) {
  return run.stop || !run.failure.empty() || run.progress.out_of_time || stop_is_marked(run, row);
}

class Stopper {
 public:
  Stopper(SlurmRun& run, const JobRow& row, const StepContext& context, RunStep& step)
      : run_{run}, row_{row}, context_{context}, step_{step}, marks_{row.marks} {}

  void advance() && {
    const bool to_stop = is_to_stop(run_, row_);  // A stop that falls due now must first have its dependents held.
    watch_time_limit();
    if (!to_stop) return;
    if (!stop_is_marked(run_, row_)) mark();
    if (grace_is_over()) finish();
  }

 private:
  [[nodiscard]] const std::string& handle() const { return run_.order.job.handle; }
  [[nodiscard]] bool is_out_of_time() const { return marks_.timeout && marks_.restarts == run_.restarts; }

  [[nodiscard]] Duration time_left() const {
    const Time end = row_.end.value_or(kNever);
    return end - std::chrono::minutes{row_.marks.overtime_minutes} - context_.snapshot.taken;
  }

  // Whether `wait` is over. If not, the next look is due when it is.
  bool is_due(Duration wait) {
    if (wait > Duration::zero()) step_.wake = std::min(step_.wake, context_.now + wait);
    return wait <= Duration::zero();
  }

  void set_overtime(int minutes) {
    std::string limit = overtime_change(row_, marks_, minutes);
    step_.commands.push_back(update_job(handle(), {std::move(limit), marks_change(marks_)}));
  }

  // Slurm would send TERM to every process at the limit, and the script's --signal before it. So the limit is raised
  // until the stop is over. A job with --signal is stopped that long before its own limit, and any other at it.
  void watch_time_limit() {
    const bool lenient = !context_.snapshot.config.value("OverTimeLimit").starts_with("0 ");
    const Duration grace = run_.order.grace;
    if (!row_.batch || !row_.time_limit || row_.phase != JobPhase::running || lenient || grace <= Duration::zero() ||
        is_timing_out(run_, row_)) {
      return;
    }
    const auto warning = read_sbatch_signal(marks_.signal);
    const Duration slurm_acts = warning ? warning->before_limit + kSlurmLimitPeriod : Duration::zero();
    const Duration until_raised = time_left() - slurm_acts - kOvertimeLead;
    run_.near_limit = until_raised < kSlurmLimitPeriod;
    if (marks_.overtime_minutes == 0) {
      const auto overtime = std::chrono::ceil<std::chrono::minutes>(slurm_acts + grace + kSlurmLimitPeriod);
      if (is_due(until_raised)) set_overtime(static_cast<int>(overtime.count()));
      return;
    }
    const Duration early = warning ? std::min({warning->before_limit, grace, *row_.own_time_limit() / 2}) : Duration{};
    if (is_to_stop(run_, row_) || !is_due(time_left() - early)) return;
    run_.progress.out_of_time = true;
    step_.wake = context_.now;
  }

  void mark() {
    Duration grace = run_.stop ? run_.stop->grace : Duration::zero();
    if (run_.progress.out_of_time) grace = run_.order.grace;
    if (row_.phase != JobPhase::running) grace = Duration::zero();
    marks_.stop_at = grace > Duration::zero() ? std::chrono::ceil<std::chrono::seconds>(context_.now + grace) : Time{};
    marks_.restarts = run_.restarts;
    marks_.timeout = run_.progress.out_of_time;
    marks_.requeue = is_to_wait_again(run_, row_) && row_.batch;
    // If it exits 0 on its signal, only a requeue can undo its completion, and by then it is too late to allow one.
    marks_.once = row_.batch && !row_.requeue && !marks_.requeue;
    step_.commands.push_back(update_job(handle(), {marks_change(marks_)}));
    if (marks_.once) step_.commands.back().emplace_back("Requeue=1");
    if (run_.stop && !row_.batch && row_.phase == JobPhase::running) {
      step_.commands.push_back(
          notify_job(row_, fmt::format("This job ends in {}. {}", format_duration(grace), run_.stop->reason)));
    }
  }

  // Slurm has itself sent such a signal before the time limit.
  [[nodiscard]] bool may_have_hidden_signal() const {
    return row_.batch && !is_out_of_time() && !options_in_comment(row_.comment).signal &&
           context_.snapshot.config.mentions("AccountingStorageType", "slurmdbd");
  }

  bool grace_is_over() {
    StopProgress& progress = run_.progress;
    const Duration left = marks_.stop_at.value_or(Time{}) - context_.now;
    if (!progress.step_started) {
      auto nodes = live_nodes(run_, context_.snapshot);
      if (left <= Duration::zero() || nodes.empty()) return true;
      progress.step_started = true;
      step_.stop_step = {.handle = handle(),
                         .restarts = row_.restarts,
                         .job_id = row_.id,
                         .cluster = context_.snapshot.config.value("ClusterName"),
                         .kill_on_bad_exit = context_.snapshot.config.value("KillOnBadExit") == "1",
                         .owner = row_.uid,
                         .nodes = std::move(nodes),
                         .signal = asked_signal(row_),
                         .ask_accounting = may_have_hidden_signal(),
                         .grace = left,
                         .handlers_only = !row_.batch || (is_out_of_time() && time_left() > Duration::zero())};
    }
    // The step keeps the grace itself, from the moment of the signal, but the job's owner could hold it up.
    if (!progress.result) return is_due(left + kStepAllowance);
    return (progress.result->finished && row_.batch) || is_due(left);  // A person at a terminal was promised all of it.
  }

  void finish() {
    const bool cancelled = run_.stop && run_.stop->cause == StopCause::cancelled;
    if (is_out_of_time() && !cancelled) {
      // Slurm ends it as TIMEOUT, unless an administrator has given it more time meanwhile.
      if (marks_.overtime_minutes > 0) set_overtime(0);
      if (time_left() <= run_.order.grace || (!run_.stop && !was_signalled(run_, row_))) return;
    }
    run_.progress.requeued =
        row_.batch && (run_.stop || !is_out_of_time() ? is_to_wait_again(run_, row_) : !marks_.once);
    step_.commands.push_back(run_.progress.requeued ? SlurmCommand{"scontrol", "requeue", handle()}
                                                    : SlurmCommand{"scancel", handle()});
  }

  SlurmRun& run_;
  const JobRow& row_;
  const StepContext& context_;
  RunStep& step_;
  Marks marks_;  // With this step's changes.
};

}  // namespace

void advance_stop(SlurmRun& run, const JobRow& row, const StepContext& context, RunStep& step) {
  Stopper{run, row, context, step}.advance();
}

bool stop_is_marked(const SlurmRun& run, const JobRow& row) {
  return row.marks.stop_at && row.marks.restarts == run.restarts;
}

bool is_timing_out(const SlurmRun& run, const JobRow& row) {
  return run.progress.out_of_time || (stop_is_marked(run, row) && row.marks.timeout);
}

bool is_to_wait_again(const SlurmRun& run, const JobRow& row) {
  if (run.stop) return run.stop->requeue;
  if (stop_is_marked(run, row)) return row.marks.requeue;
  return !run.progress.out_of_time && (run.failure.empty() || !row.has_run() || row.requeue);
}

bool is_requeued(const SlurmRun& run, const JobRow& row) { return run.restarts && row.restarts != *run.restarts; }

bool was_signalled(const SlurmRun& run, const JobRow& row) {
  if (const auto& result = run.progress.result) return result->signalled;
  return run.progress.step_started || (stop_is_marked(run, row) && row.marks.stop_at != Time{});
}

bool in_grace(const SlurmRun& run, const JobRow& row) {
  return row.batch && row.phase != JobPhase::pending && !is_requeued(run, row) && is_to_stop(run, row);
}

std::vector<std::string> live_nodes(const SlurmRun& run, const SlurmSnapshot& snapshot) {
  std::vector<std::string> nodes = run.order.nodes;
  for (const NodeRow& node : snapshot.nodes) {
    if (node.is("down") || node.is("not_responding")) std::erase(nodes, node.name);
  }
  return nodes;
}

std::string overtime_change(const JobRow& row, Marks& marks, int overtime_minutes) {
  marks.overtime_minutes = overtime_minutes;
  marks.own_minutes.reset();
  const auto own = row.own_time_limit();
  if (!own) return "TimeLimit=UNLIMITED";
  const auto minutes = std::chrono::ceil<std::chrono::minutes>(*own).count() + overtime_minutes;
  return fmt::format("TimeLimit={}", std::max<std::int64_t>(minutes, 1));
}

}  // namespace bursar
