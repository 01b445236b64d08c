#include "engine/slurm/hand_back.hpp"

#include <fmt/core.h>

#include "cli/commands/slurm_options.hpp"
#include "cli/server_commands/server_commands.hpp"
#include "formats/text.hpp"

namespace bursar {

int run_hand_back(const Arguments& arguments) {
  const SlurmSettings settings = slurm_settings(arguments);
  const std::size_t waiting = hand_back(settings);
  fmt::print(
      "Slurm now schedules {0}, with {1} waiting.\n"
      "To keep it so after slurmctld restarts, give {0} State=UP in slurm.conf.\n",
      settings.partitions.text(), counted(waiting, "job"));
  return 0;
}

}  // namespace bursar
