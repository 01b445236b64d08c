#pragma once

// What a cluster ran, in one form whatever file it came from.

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "formats/history/spill_sorter.hpp"

namespace bursar::history {

using Seconds = std::int64_t;
using NameId = std::uint32_t;  // Zero for no name.

// One row that a reader found. What the file does not say stays empty or zero.
struct Record {
  std::string id;
  std::string_view user;
  std::string_view account;
  std::string_view cluster;
  std::string_view gpu_type;
  std::array<std::string_view, 2> queues;  // Its partition and its QOS.

  std::optional<Seconds> submit;
  std::optional<Seconds> eligible;
  std::optional<Seconds> start;
  std::optional<Seconds> end;
  std::optional<Seconds> elapsed;
  Seconds suspended = 0;
  Seconds time_limit = 0;
  bool running = false;
  bool requeued = false;  // A later row with its id is the same job.

  // Over all of its nodes.
  std::optional<std::int64_t> gpus;
  std::int64_t nodes = 0;
  std::int64_t cpus = 0;
  std::int64_t memory_mib = 0;
};

// One stay of a job on its nodes, or, once they are merged, all of them.
struct PastRun {
  std::array<char, 64> id{};
  Seconds submit = 0;
  Seconds start = 0;
  Seconds duration = 0;
  Seconds time_limit = 0;
  std::int64_t memory_mib = 0;
  NameId user = 0;
  NameId account = 0;
  NameId cluster = 0;
  NameId gpu_type = 0;
  std::int32_t gpus = 0;
  std::int32_t nodes = 0;
  std::int32_t cpus = 0;
  std::int32_t namesakes = 0;  // How many jobs before it had the same id.
  bool wait_known = false;
  bool open_ended = false;    // It runs until the history ends.
  bool began_before = false;  // It runs from when the history begins, and `start` is its end.
  bool requeued = false;
  bool free = false;

  [[nodiscard]] std::string_view name() const { return id.data(); }
};

enum class LeftOut : std::uint8_t { step, never_ran, no_time, no_size, unreadable };
inline constexpr std::size_t kLeftOutReasons = 5;

struct Tally {
  std::size_t rows = 0;
  std::size_t first_line = 0;
  std::string first_fault;
};

// The GPU time of rows that ran and cannot be used. What a row does not say is taken from the mean of those kept.
struct LostTime {
  double gpu_seconds = 0;   // Of the rows that have both a size and a length,
  double gpus = 0;          // of those with only a size,
  double seconds = 0;       // and of those with only a length.
  std::size_t unknown = 0;  // Rows with neither.
  std::size_t guessed = 0;  // Rows of the last three kinds.
};

struct Counts {
  std::size_t rows = 0;
  std::size_t kept = 0;  // Rows again: each is a job, a later run of one, or a repeat.
  std::size_t jobs = 0;
  std::size_t later_runs = 0;
  std::size_t repeats = 0;
  std::size_t still_running = 0;
  std::size_t already_running = 0;
  std::size_t held = 0;
  std::size_t without_wait = 0;
  std::array<Tally, kLeftOutReasons> left_out;
  double kept_gpu_seconds = 0;  // These three are of all runs, once they are merged.
  double kept_gpus = 0;
  double kept_seconds = 0;
  LostTime lost;

  [[nodiscard]] double left_out_gpu_seconds() const;
};

// The size that a log's own header gives.
struct DeclaredSize {
  std::int64_t gpus = 0;
  std::int64_t nodes = 0;
};

// Memory follows the number of people, accounts and GPU types, not the number of rows.
class History {
 public:
  explicit History(std::vector<std::string> free_queues) : free_queues_{std::move(free_queues)} { intern(""); }

  void add(const Record& record, std::size_t line);
  void leave_out(LeftOut why, std::size_t line, std::string_view fault = {}, const Record& known = {});
  void assume(std::string sentence) { assumptions_.push_back(std::move(sentence)); }

  // Hands over each run, and then the job that its runs make up. It can be called once.
  void merge_runs(const std::function<void(const PastRun&)>& take_run,
                  const std::function<void(const PastRun&)>& take_job);

  [[nodiscard]] const std::string& name(NameId id) const { return names_[id]; }
  [[nodiscard]] const Counts& counts() const { return counts_; }
  [[nodiscard]] const std::vector<std::string>& assumptions() const { return assumptions_; }

  DeclaredSize declared;
  bool has_requeues = false;  // Otherwise rows with one id are different jobs.

 private:
  struct ByIdThenStart {
    bool operator()(const PastRun& left, const PastRun& right) const;
  };

  NameId intern(std::string_view name);
  [[nodiscard]] bool resumes(const PastRun& earlier, const PastRun& run) const;

  std::vector<std::string> free_queues_;
  std::vector<std::string> names_;
  std::map<std::string, NameId, std::less<>> ids_;
  SpillSorter<PastRun, ByIdThenStart> runs_;
  std::optional<Seconds> earliest_;
  Seconds latest_ = 0;
  Counts counts_;
  std::vector<std::string> assumptions_;
};

// A name that a scenario's reader takes as it is, or nothing for a placeholder such as "n/a".
std::string clean_name(std::string_view written);
bool is_placeholder(std::string_view cell);

}  // namespace bursar::history
