#include "cli/commands/commands.hpp"
#include "cli/commands/slurm_options.hpp"

namespace bursar {

Command doctor_command() {
  return {.name = "doctor",
          .summary = "Check a Slurm cluster's settings, and name what to change",
          .details =
              "Finds Slurm as its own commands do, changes nothing, and needs neither a server nor privilege.\n"
              "Exits 1 if there is a problem, which keeps bursar from working. Advice leaves the exit code 0.",
          .options = slurm_options(),
          .examples = {"bursar doctor", "bursar doctor --partition a100,h100"},
          .json = true,
          .offline = true};
}

}  // namespace bursar
