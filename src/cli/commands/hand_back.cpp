#include "cli/commands/commands.hpp"
#include "cli/commands/slurm_options.hpp"

namespace bursar {

Command hand_back_command() {
  return {.name = "hand-back",
          .summary = "Give a Slurm partition back to Slurm's own scheduler",
          .details =
              "Opens the partition, and lifts every hold that bursar has on a job. Running jobs go on. It needs root, "
              "and no server.\nStarting `bursar serve --engine slurm` takes the partition again.",
          .options = slurm_options(),
          .examples = {"bursar hand-back"},
          .offline = true};
}

}  // namespace bursar
