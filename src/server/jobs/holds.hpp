#pragma once

// What keeps jobs waiting for each other: dependencies, and arrays' limits. Both are worked out again from the jobs
// when the store is loaded.

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "server/jobs/job.hpp"
#include "server/jobs/programs.hpp"

namespace bursar {

// The jobs of one submission wait together, so an array after an array costs the sum of their sizes.
class DependencyGates {
 public:
  struct Outcome {
    std::vector<JobId> freed;
    std::vector<JobId> doomed;  // They needed the job to complete, and it did not.
  };

  // A dependency that is not live has been met.
  void close(std::int64_t program, const Dependencies& dependencies, const LiveJobs& live);
  void join(const Job& job);  // Does nothing if its program has no gate.
  [[nodiscard]] bool holds(const Job& job) const { return job.program && gates_.contains(*job.program); }
  [[nodiscard]] std::optional<JobId> first_awaited(const Job& job) const;

  Outcome on_end(JobId ended, bool completed);

 private:
  struct Gate {
    std::map<JobId, bool> awaited;  // True if it must complete.
    std::vector<JobId> members;
  };

  std::map<std::int64_t, Gate> gates_;
  std::multimap<JobId, std::int64_t> waiting_on_;
};

// A job keeps its slot from when it is first let through until it ends, so a preemption lets no more of them start.
class ArraySlots {
 public:
  bool claim(const Job& job);                    // False if it must wait for one.
  std::optional<JobId> release(const Job& job);  // Returns the job whose turn it is.

 private:
  struct Slots {
    std::set<JobId> holding;
    std::set<JobId> waiting;
  };

  std::map<JobId, Slots> arrays_;
};

}  // namespace bursar
