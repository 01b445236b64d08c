#pragma once

#include <vector>

#include "cli/framework/command.hpp"
#include "engine/slurm/slurm_engine.hpp"

namespace bursar {

// For the commands that talk to Slurm and not to a server.
inline std::vector<Option> slurm_options() {
  return {{.name = "partition", .value = "NAME", .help = "Where people submit (default: gpu)"},
          {.name = "run-partition", .value = "NAME", .help = "Where bursar starts jobs (default: that name with -run)"},
          {.name = "engine", .value = "NAME", .help = "The kind of cluster", .choices = {"slurm"}}};
}

inline SlurmSettings slurm_settings(const Arguments& arguments) {
  SlurmSettings settings;
  settings.partition = arguments.value("partition").value_or(settings.partition);
  settings.run_partition = arguments.value("run-partition").value_or(settings.partition + "-run");
  return settings;
}

}  // namespace bursar
