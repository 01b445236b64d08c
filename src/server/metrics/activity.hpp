#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <string>
#include <utility>

#include "server/jobs/job.hpp"
#include "server/metrics/exposition.hpp"

namespace bursar {

class Context;

// What has happened since this server started. Only the control thread touches it.
class Activity {
 public:
  Activity();

  void note(Context& context, const JobEvent& event);
  void note_pass(std::chrono::nanoseconds took);
  void expose(const Context& context, Exposition& metrics) const;

 private:
  std::map<std::pair<std::string, std::string_view>, Histogram> waits_;  // By cluster and kind of job.
  std::map<std::pair<std::string, StopCause>, std::int64_t> stops_;
  Histogram passes_;
};

}  // namespace bursar
