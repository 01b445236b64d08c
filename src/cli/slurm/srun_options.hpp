#pragma once

#include <optional>
#include <string>
#include <vector>

namespace bursar {

struct SrunOptions {
  std::optional<int> nodes;
  std::optional<int> tasks;
  std::optional<int> tasks_per_node;
  std::optional<int> cpus_per_task;
  std::optional<int> gpus;
  std::optional<int> gpus_per_node;
  std::optional<int> gpus_per_task;
  int first_node = 0;
  std::vector<std::string> only_nodes;
  std::vector<std::string> excluded_nodes;
  bool cyclic = false;
  bool overlap = false;
  bool exclusive = false;  // It waits for CPUs of its own.
  bool label = false;
  bool kill_on_bad_exit = false;
  int wait_seconds = 0;  // After the first task ends, until the rest are killed; zero for no limit.
  int time_limit_seconds = 0;
  std::string output;
  std::string error;
  std::string input;
  std::string directory;
  std::string exported = "ALL";
  std::vector<std::string> command;
};

// Throws InputError for an option that would change what runs, and that bursar cannot keep.
SrunOptions read_srun_options(const std::vector<std::string>& words);

}  // namespace bursar
