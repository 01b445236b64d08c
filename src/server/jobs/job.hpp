#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "core/job.hpp"
#include "engine/events.hpp"
#include "engine/orders.hpp"
#include "store/ledger.hpp"

namespace bursar {

enum class JobState : std::uint8_t { queued, running, stopping, completed, failed, cancelled };

// Why a queued job is kept from the Scheduler, which knows only jobs that may start.
enum class Hold : std::uint8_t {
  none,
  dependency,   // A job that it comes after has not ended.
  array_limit,  // Its array has as many jobs under way as it allows.
  enqueuing,    // Its engine has yet to create it in its own queue.
  engine,       // Its engine holds it, for the reason in Job::note.
};

enum class EndCause : std::uint8_t {
  exited,
  cancelled,
  time_limit,
  not_resumed,  // It was stopped, and had said --no-resume.
  dependency,   // A job that had to succeed first did not.
  refused,      // It can never run as it asks; Job::note says why.
  start_failed,
  left_queue,  // It left its engine's queue without a run.
};

// The names are the enumerators' own. They are stored, and part of the API.
std::string_view name_of(JobState state);
std::string_view name_of(Hold hold);
std::string_view name_of(EndCause cause);
std::string_view name_of(RunEnding ending);
std::optional<JobState> job_state_named(std::string_view name);
std::optional<Hold> hold_named(std::string_view name);
std::optional<EndCause> end_cause_named(std::string_view name);

inline std::string to_string(JobId id) { return std::to_string(static_cast<std::int64_t>(id)); }

struct ArrayPlace {
  JobId id{};  // That of the array's first job.
  int index = 0;
  int limit = 0;  // How many of its jobs may be under way at once; zero for any number.
};

// A row of the jobs table. What it runs stays in the store: see programs.hpp.
struct Job {
  JobRequest request;
  std::string name;
  std::optional<uid_t> uid;
  gid_t gid = 0;
  std::optional<std::int64_t> program;  // Empty for a job that was submitted to its engine.
  bool terminal = false;
  std::string webhook;
  std::string checkpoint_dir;  // An absolute path that its owner named; for a program, with its patterns.
  std::optional<ArrayPlace> array;
  std::optional<Duration> time_limit;  // On the sum of its runs, since it last asked to be requeued.
  int retries = 0;

  JobState state = JobState::queued;
  Hold hold = Hold::none;
  std::string cluster;  // Empty until it runs, or enters an engine's own queue.
  std::string handle;   // That queue's name for it.
  std::string log_location;
  int runs = 0;
  int failures = 0;              // The retries spent.
  Duration worked{};             // In the runs that have ended.
  Duration limit_from{};         // How much of that does not count against its time limit.
  std::optional<Time> eligible;  // When it was first free of every hold.
  std::optional<Time> started;
  std::optional<Time> ended;
  std::optional<EndCause> end_cause;
  std::optional<int> exit_code;
  std::string note;  // Why it is held or ended, in words.

  [[nodiscard]] JobId id() const { return request.id; }
  [[nodiscard]] JobRef ref() const { return {.id = request.id, .handle = handle}; }
  [[nodiscard]] bool has_run() const { return state == JobState::running || state == JobState::stopping; }
  [[nodiscard]] bool has_ended() const { return state >= JobState::completed; }
  [[nodiscard]] std::optional<Duration> time_left() const {
    return time_limit ? std::optional{*time_limit - (worked - limit_from)} : std::nullopt;
  }
  // True if the Scheduler has it as a waiting job, and so can be asked why it waits.
  [[nodiscard]] bool is_waiting() const { return state == JobState::queued && hold == Hold::none; }
};

using LiveJobs = std::map<JobId, Job>;

enum class JobChange : std::uint8_t {
  submitted,
  updated,
  launched,   // A run was decided.
  started,    // That run really began.
  stopping,   // It is about to be signalled.
  run_ended,  // The job is queued again, or `ended` follows.
  ended,
};

struct JobEvent {
  JobChange change{};
  const Job& job;
  const RunRecord* run = nullptr;    // For launched, started, stopping and run_ended.
  const RunEnded* report = nullptr;  // For run_ended.
};

}  // namespace bursar
