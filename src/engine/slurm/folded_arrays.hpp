#pragma once

#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "engine/slurm/job_row.hpp"

namespace bursar {

// One line of `squeue --array`. A task that has never been touched has its array's id.
struct TaskRow {
  std::string id;
  std::string array_id;
  int task = 0;
};

std::span<const ListedField<TaskRow>> task_fields();

// The lines of squeue that stand for several tasks, which may include some that have a record of their own.
class FoldedArrays {
 public:
  explicit FoldedArrays(std::vector<JobRow>& rows);

  [[nodiscard]] std::vector<std::string> ids() const;
  void take_out(const std::vector<TaskRow>& tasks);

  // Leaves each line only its untouched tasks, and returns the ids of the others. It can be called once.
  std::vector<std::string> unfold();

 private:
  struct Folded {
    JobRow* row = nullptr;
    std::set<int> tasks;
  };

  std::vector<JobRow>& rows_;
  std::map<std::string, Folded> arrays_;
  std::vector<std::string> taken_out_;
};

}  // namespace bursar
