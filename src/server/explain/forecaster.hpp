#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "sim/forecast.hpp"
#include "store/database.hpp"

namespace bursar {

class JobContext;
class Tasks;

// When the waiting jobs were expected to start, as of one state of the server.
struct Estimates {
  std::uint64_t version = 0;  // Of that state; zero before the first forecast.
  std::optional<Time> made;
  std::map<JobId, Time> starts;

  [[nodiscard]] std::optional<Time> start_of(JobId job, Time now) const;
};

// Keeps one forecast of the whole queue for everyone who asks, so the cost does not grow with their number.
// It works only when asked, on a worker, and rests between forecasts.
class Forecaster : public std::enable_shared_from_this<Forecaster> {
 public:
  enum class Urgency : std::uint8_t { awaited, background };

  explicit Forecaster(Tasks& tasks) : tasks_{tasks} {}

  // All on the control thread.
  void note_change() { ++version_; }
  [[nodiscard]] std::uint64_t version() const { return version_; }
  [[nodiscard]] bool is_current(const Estimates& estimates, Time now) const;

  // Returns the last forecast at once, and begins another if it is out of date.
  std::shared_ptr<const Estimates> latest(const JobContext& context, Urgency urgency);

 private:
  using Stopwatch = std::chrono::steady_clock;
  struct Task;

  Tasks& tasks_;
  std::uint64_t version_ = 1;
  std::weak_ptr<Task> task_;  // Expires when the worker is done, however that comes about.

  std::mutex mutex_;
  std::shared_ptr<const Estimates> estimates_ = std::make_shared<Estimates>();
  Stopwatch::time_point finished_;
  Stopwatch::duration took_{};
};

// The inputs of a forecast come in two parts: the first on the control thread, the second on a worker.
ForecastInputs live_forecast_inputs(const JobContext& context);
void add_past_jobs(ForecastInputs& inputs, Database& db);

}  // namespace bursar
