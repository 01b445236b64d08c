#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/json.hpp"

namespace bursar::setup {

inline constexpr int kMostGpusOfMachine = 256;

// A machine, as Slurm is told of it.
struct Machine {
  std::string name;
  std::string address;
  int cpus = 0;
  int memory_mib = 0;
  std::string gpu_type;   // Empty if they have none, or not all the same.
  std::vector<int> gpus;  // The N of each /dev/nvidiaN, or of each file in kLogicalGpus.
  bool logical = false;

  [[nodiscard]] std::string describe() const;  // "4 h100 GPUs, 64 CPUs and 503 GiB"
};

// With no address. Throws InputError if it has no GPU, and no logical ones are asked for.
Machine this_machine(std::optional<int> logical_gpus, const std::optional<std::string>& gpu_type);

// Throws InputError for a name or a type that could not stand in slurm.conf.
void check_machine(const Machine& machine);
bool is_host_or_address(std::string_view text);

// Without the address, which the first machine sees for itself.
json::object machine_json(const Machine& machine);
Machine machine_in(const JsonFields& fields);

}  // namespace bursar::setup
