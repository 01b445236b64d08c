#pragma once

#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "server/configuration.hpp"
#include "server/jobs/job.hpp"
#include "server/utilization/gpu_use.hpp"
#include "server/utilization/readings.hpp"

namespace bursar {

class Control;
class Server;

// Samples the GPUs of running jobs, records their use, and warns the owners of idle ones. All that the Scheduler
// hears of it is which runs are idle: being busy earns nothing.
class Sampler {
 public:
  Sampler(Server& server, Setting<UtilizationSettings> settings) : server_{server}, settings_{std::move(settings)} {}

  void load(Control& control);
  void tick(Control& control);
  void forget(Control& control, JobId job);  // Nothing is known of its GPUs any more.
  void stop() { stop_.request_stop(); }

  [[nodiscard]] std::string_view source(const Control& control) const;  // "nvml", "prometheus", or empty.
  [[nodiscard]] const LastSamples& samples() const { return samples_; }
  void add_warning(const Control& control, const Job& job, std::vector<std::string>& warnings) const;
  void add_alerts(std::vector<std::string>& alerts) const;

 private:
  void start_round(Control& control);
  void finish_round(Control& control, Time asked, const std::vector<Readings>& answers);
  void record(Control& control, const Job& job, const std::vector<double>& use);
  void warn_owner(Control& control, const Job& job, const GpuSample& sample);

  Server& server_;
  Setting<UtilizationSettings> settings_;
  LastSamples samples_;
  std::vector<std::string> troubles_;
  bool reading_ = false;
  Time next_round_;
  std::stop_source stop_;
};

}  // namespace bursar
