#include "cli/commands/commands.hpp"

namespace bursar {

Command serve_command() {
  return {
      .name = "serve",
      .summary = "Run the scheduler",
      .details =
          "With no options it schedules this machine's GPUs, and keeps its store, its socket and the jobs' logs in "
          "/var/lib/bursar as root, or else in ~/.local/state/bursar. A server that is not root runs jobs only for its "
          "own user.\n"
          "SIGHUP reloads the configuration. SIGTERM stops the server; its jobs go on, and the next server finds them.",
      .options = {{.name = "state", .value = "DIR", .help = "The state folder", .completes = Completes::folder},
                  {.name = "config", .value = "FILE", .help = "A YAML configuration", .completes = Completes::file},
                  {.name = "budgets",
                   .value = "FILE",
                   .help = "Budgets to begin with; ignored once the store has any",
                   .completes = Completes::file},
                  {.name = "engine",
                   .value = "NAME",
                   .help = "What runs the jobs of a single cluster",
                   .choices = {"local", "slurm", "kubernetes"}},
                  {.name = "shadow", .help = "Watch a Slurm or Kubernetes cluster, and change nothing"},
                  {.name = "logical-gpus", .value = "N", .help = "Declare N GPUs on each node, on a machine with none"},
                  {.name = "logical-nodes", .value = "N", .help = "Divide this machine into N nodes of logical GPUs"},
                  {.name = "listen", .value = "HOST:PORT", .help = "Also serve the API and the dashboard over TCP"},
                  {.name = "database",
                   .value = "URL",
                   .help = "postgres://... or sqlite:PATH, in place of the state folder's own store"},
                  {.name = "new-store", .help = "Begin an empty store in a state folder that has lost its own"},
                  {.name = "check",
                   .help = "Only check the options and the configuration, as a start or a reload would"}},
      .examples = {"bursar serve", "bursar serve --logical-gpus 8 --state /tmp/bursar",
                   "bursar serve --engine slurm --shadow"},
      .offline = true};
}

}  // namespace bursar
