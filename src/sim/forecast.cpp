#include "sim/forecast.hpp"

#include <algorithm>
#include <array>
#include <set>
#include <tuple>
#include <utility>

namespace bursar {
namespace {

constexpr std::size_t kFewestExamples = 5;
constexpr Duration kShortestGuess = std::chrono::minutes{1};

// Guesses how long a job has left from the past jobs most like it that lasted at least as long as it has.
class LengthGuesser {
 public:
  explicit LengthGuesser(const std::vector<PastJob>& past) {
    for (const PastJob& job : past) {
      for (const Likeness& likeness : likenesses(job.person, job.gpus, job.min_runtime)) {
        lengths_[likeness].push_back(job.worked);
      }
    }
    for (auto& [likeness, lengths] : lengths_) std::ranges::sort(lengths);
  }

  [[nodiscard]] Duration time_left(const JobRequest& job, Duration worked) const {
    for (const Likeness& likeness : likenesses(job.person, job.gpus(), job.min_runtime)) {
      const auto found = lengths_.find(likeness);
      if (found == lengths_.end()) continue;
      const std::span longer{std::ranges::upper_bound(found->second, worked), found->second.end()};
      if (longer.size() >= kFewestExamples) return longer[spread(job.id) * longer.size() / kSpreadRange] - worked;
    }
    // With nothing to go by, a job uses its minimum runtime; past that, it is half way through.
    return std::max({job.min_runtime - worked, worked, kShortestGuess});
  }

 private:
  using Likeness = std::tuple<std::string_view, int, Duration>;
  static constexpr std::size_t kSpreadRange = 1U << 16U;

  // From the closest.
  static std::array<Likeness, 3> likenesses(std::string_view person, int gpus, Duration min_runtime) {
    return {{{person, gpus, min_runtime}, {"", gpus, min_runtime}, {"", -1, min_runtime}}};
  }

  // Jobs that are alike must not all end together, so each takes its own quantile. The golden ratio spaces
  // consecutive ids evenly, and the same job gets the same guess each time.
  static std::size_t spread(JobId job) { return (static_cast<std::uint64_t>(job) * 0x9E3779B97F4A7C15U) >> 48U; }

  std::map<Likeness, std::vector<Duration>> lengths_;
};

class Forecast {
 public:
  Forecast(Scheduler scheduler, const ForecastInputs& inputs)
      : scheduler_(std::move(scheduler)), inputs_(inputs), guesser_(inputs.past) {
    for (const JobId job : scheduler_.running()) {
      if (const auto run = scheduler_.run(job)) follow(*run);
    }
  }

  std::map<JobId, Time> run(std::span<const JobId> wanted) {
    std::set<JobId> pending;
    for (const JobId job : wanted) {
      if (scheduler_.request(job) != nullptr && !runs_.contains(job)) pending.insert(job);
    }
    std::map<JobId, Time> starts;
    const Time horizon = scheduler_.now() + inputs_.horizon;
    for (Time now = scheduler_.now(); !pending.empty() && now <= horizon;) {
      scheduler_.advance(now);
      end_due_runs();
      const Plan plan = scheduler_.pass();
      now = plan.next_pass;
      for (const Run& run : plan.starts) {
        if (pending.erase(run.job) > 0) starts.emplace(run.job, run.start);
        follow(run);
        if (run.funded) now = std::min(now, run.protected_until);
      }
      for (const Run& run : plan.stops) {
        if (runs_.contains(run.job)) follow(run);
      }
      if (!endings_.empty()) now = std::min(now, endings_.begin()->first);
    }
    return starts;
  }

 private:
  // Sets when the run ends: after its grace if it is stopping, and else when its job's work is guessed to.
  void follow(const Run& run) {
    const Time now = scheduler_.now();
    const JobRequest& job = *scheduler_.request(run.job);
    const auto known = inputs_.progress.find(run.job);
    const JobProgress progress = known == inputs_.progress.end() ? JobProgress{} : known->second;
    if (!run.started) scheduler_.started(run.job, now);

    const auto [left, first] = left_.try_emplace(run.job);
    if (first) {
      const Duration worked = progress.worked + (run.started ? now - run.start : Duration{});
      left->second = guesser_.time_left(job, worked);
      if (progress.time_limit) left->second = std::clamp(*progress.time_limit - worked, Duration{}, left->second);
    }
    if (const auto before = runs_.find(run.job); before != runs_.end()) {
      left->second = std::max(Duration{}, before->second - now);
      endings_.erase({before->second, run.job});
    }
    const Time end = run.stop ? std::max(now, run.stop->at + job.grace) : now + left->second;
    runs_[run.job] = end;
    endings_.emplace(end, run.job);
  }

  void end_due_runs() {
    while (!endings_.empty() && endings_.begin()->first <= scheduler_.now()) {
      const auto [end, job] = endings_.extract(endings_.begin()).value();
      runs_.erase(job);
      scheduler_.ended(job, end);
    }
  }

  Scheduler scheduler_;
  const ForecastInputs& inputs_;
  LengthGuesser guesser_;
  std::map<JobId, Duration> left_;  // As of each job's last start or stop.
  std::map<JobId, Time> runs_;      // With their ends.
  std::set<std::pair<Time, JobId>> endings_;
};

}  // namespace

std::map<JobId, Time> forecast(Scheduler scheduler, const ForecastInputs& inputs, std::span<const JobId> wanted) {
  return Forecast{std::move(scheduler), inputs}.run(wanted);
}

}  // namespace bursar
