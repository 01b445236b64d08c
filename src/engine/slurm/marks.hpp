#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/units.hpp"

namespace bursar {

// What bursar and job_submit.lua note on a job, in its AdminComment, which its owner cannot write:
// "bursar{min=60;run=17.2;restarts=1;moved=n3}". Each step is noted there before or as it is taken, so a new server
// carries on from wherever the last one stopped.
struct Marks {
  std::string site_text;  // The rest of the AdminComment.

  std::optional<int> min_minutes;  // From --time-min.
  std::string excluded_nodes;      // From --exclude, which `squeue -O` does not show.
  std::string signal;              // From the script's --signal, which it does not show either.
  bool memory_per_cpu = false;     // From --mem-per-cpu, which it shows like --mem.
  bool time_waived = false;        // An administrator has set its time limit, so Slurm lets it exceed the site's.

  std::string run;                   // "JOB.RUN": the last run that bursar launched.
  std::optional<int> restarts;       // Slurm's count of restarts during that run.
  std::optional<std::string> moved;  // Set until the job is returned to the queue: its owner's own --nodelist.
  std::string queues;                // For as long, its partitions, if it named several.
  std::optional<int> own_minutes;  // Its time limit, or 0 for none, while that is cut to start it before a reservation.
  std::optional<int> given_minutes;  // The last time limit that bursar gave it.
  std::optional<Time> stop_at;       // It is being stopped, and its grace ends then: at 0 if it has none.
  bool requeue = false;              // That stop is a preemption.
  bool timeout = false;              // That stop is for its time limit.
  bool once = false;                 // It had --no-requeue, which was lifted for that stop.
  int overtime_minutes = 0;          // What bursar has added to its time limit, to make room for its grace.
  std::string dependency;            // It is held while a job that it depends on is being stopped.

  bool operator==(const Marks&) const = default;
};

Marks read_marks(std::string_view admin_comment);
std::string admin_comment_with(const Marks& marks);

}  // namespace bursar
