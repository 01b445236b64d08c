#include "cli/commands/commands.hpp"

namespace bursar {

Command stop_runs_command() {
  return {.name = "stop-runs",
          .summary = "Let this machine's jobs save and stop, before it shuts down",
          .details =
              "Stops every run of the local engine as a preemption would, and returns when all have ended. Their jobs "
              "are queued again. Stop the server first, or it starts them again. The package runs this at shutdown.",
          .options = {{.name = "state", .value = "DIR", .help = "The state folder", .completes = Completes::folder},
                      {.name = "config",
                       .value = "FILE",
                       .help = "The server's configuration, if that names the folder",
                       .completes = Completes::file}},
          .examples = {"bursar stop-runs --config /etc/bursar/bursar.yaml"},
          .offline = true};
}

}  // namespace bursar
