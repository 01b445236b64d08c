#pragma once

// How one run is started, stopped and taken back on Slurm. Each step is chosen from the job as Slurm shows it now,
// so a step that failed, or that a crash cut short, is simply chosen again.
//
//   queue (down) --move--> run partition --Slurm starts it--> running
//        ^                                                      | preempt: signal, grace, requeue
//        +---------------- return, after a pause <--------------+
//
// A requeued job waits in the run partition for two minutes. If nobody has returned it by then, the prolog does.

#include <optional>
#include <string>
#include <vector>

#include "engine/events.hpp"
#include "engine/orders.hpp"
#include "engine/slurm/command.hpp"
#include "engine/slurm/job_row.hpp"
#include "engine/slurm/reservations.hpp"
#include "engine/slurm/slurm_engine.hpp"
#include "engine/slurm/snapshot.hpp"
#include "engine/slurm/stop_step.hpp"

namespace bursar {

// A job that restarts on a node within a second or so of leaving it can be mistaken there for its last run, and fail.
inline constexpr Duration kReturnPause = std::chrono::seconds{2};

// How far this server has taken a run's stop.
struct StopProgress {
  bool out_of_time = false;  // It is to be stopped for sbatch's --time.
  bool step_started = false;
  std::optional<StopStepResult> result;
  Time result_at;
  std::optional<Time> ended_since;
  bool requeued = false;   // By bursar.
  bool to_cancel = false;  // It was requeued, but is not to run again.
};

struct SlurmRun {
  LaunchOrder order;     // For a run that someone else started, only its handle and nodes, until it is stopped.
  bool ordered = false;  // The launch may be sent. Not so for a known run, until the server repeats its order.
  Time waiting_since;
  bool started = false;
  bool seen_again = false;      // Since its start, so that the nodes too have been read with it on them.
  std::optional<int> restarts;  // Slurm's count during this run, once the run is known to have reached Slurm.
  std::optional<StopOrder> stop;
  std::string failure;  // Why it is being taken back.
  std::string limit;    // Slurm's name for the limit that is the cause of that, if one is.
  bool near_limit = false;
  StopProgress progress;
  std::optional<Time> completing_since;
  bool stuck = false;
};

struct StepContext {
  const SlurmSettings& settings;
  const SlurmSnapshot& snapshot;
  const ReservedNodes& reserved;
  const std::vector<std::string>& queues;  // Those of the job's that it may start from.
  Time now;                                // On a clock that does not step.
  Duration longest_ago{};                  // Since the snapshot before it.
  std::string closed;                      // Why none of them is open, if so.
  bool may_return = false;                 // The job has been pending for long enough.
};

struct RunStep {
  SlurmCommands commands;
  std::optional<StopStep> stop_step;  // To be run after them.
  std::vector<EngineEvent> events;
  bool over = false;  // RunEnded is among the events.
  Time wake = kNever;
};

// Ties the run to one of its job's restarts in Slurm, once the row shows which.
void recognise_run(SlurmRun& run, const JobRow& row);

RunStep advance_run(SlurmRun& run, const JobRow& row, const StepContext& context);

// For a run whose job Slurm no longer lists.
RunEnded lost_run(const SlurmRun& run);

// How long before the snapshot a time in it was.
Duration time_since(std::optional<Time> listed, const StepContext& context);

// Whether a pending job is not as its owner left it: in the run partition, or held, or tied to bursar's nodes.
bool needs_return(const JobRow& row, const SlurmSettings& settings);
SlurmCommands return_to_queue(const JobRow& row, const std::string& address, const SlurmSettings& settings);
SlurmCommand restore_time_limit(const JobRow& row, const std::string& address);

SlurmCommand update_job(const std::string& address, std::vector<std::string> changes);
SlurmCommand notify_job(const JobRow& row, const std::string& sentence);  // On the terminal of its srun or salloc.
std::string marks_change(const Marks& marks);

}  // namespace bursar
