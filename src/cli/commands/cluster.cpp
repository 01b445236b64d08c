#include "cli/commands/commands.hpp"

namespace bursar {
namespace {

Option dry_run_option() { return {.name = "dry-run", .help = "Check, show what would change, and stop"}; }

Option logical_gpus_option() {
  return {.name = "logical-gpus", .value = "N", .help = "Declare N GPUs, on a machine with none"};
}

Option gpu_type_option() {
  return {.name = "gpu-type", .value = "TYPE", .help = "What jobs call its GPUs (default: from their name)"};
}

Command cluster_init_command() {
  return {.name = "init",
          .summary = "Make this machine the first of a cluster",
          .details =
              "Installs and configures the distribution's Slurm and MUNGE, and has bursar's service control them. A "
              "local server that was here keeps its budgets, history and queue. It prints the line that joins the "
              "other machines.\n"
              "It shows what it will change, and asks on a terminal. Run again, it changes only what is missing or out "
              "of date. It refuses a machine whose Slurm it did not set up.",
          .options = {{.name = "address",
                       .value = "HOST",
                       .help = "How the others reach it (default: its address on the default route)"},
                      logical_gpus_option(),
                      gpu_type_option(),
                      {.name = "from",
                       .value = "DIR",
                       .help = "The state folder of a local server to take over (default: yours, if root has none)",
                       .completes = Completes::folder},
                      dry_run_option()},
          .examples = {"bursar cluster init --dry-run", "bursar cluster init --address gpu1.example.org"},
          .offline = true};
}

Command cluster_join_command() {
  return {
      .name = "join",
      .summary = "Add this machine to a cluster",
      .details =
          "Run the line that `cluster init` or `cluster token` printed. It checks people's ids and homes, the "
          "clock and the ports against the first machine, and exits 1 with a line for each problem. No job is "
          "stopped. It reads the token from standard input. Run it again when the machine's GPUs or its address have "
          "changed.",
      .operands = {{.name = "URL", .help = "The first machine's server"}},
      .options = {{.name = "fingerprint", .value = "SHA256", .help = "Of the server's certificate", .required = true},
                  logical_gpus_option(),
                  gpu_type_option(),
                  {.name = "ignore",
                   .value = "CHECK",
                   .help = "Join in spite of missing accounts, or of homes that are not shared",
                   .repeats = true,
                   .choices = {"accounts", "homes"}},
                  dry_run_option()},
      .examples = {"bursar cluster join https://10.0.0.1:8470 --fingerprint 9f3a <<<bursar_7c1e..."},
      .offline = true};
}

Command cluster_leave_command() {
  return {.name = "leave",
          .summary = "Take this machine out of its cluster, after a drain",
          .details =
              "Waits until the machine's jobs have been stopped as their protections end, then takes it out of Slurm "
              "and removes what `join` wrote. The packages stay.",
          .operands = {{.name = "NODE",
                        .help = "On the first machine: another one, which is off for good",
                        .arity = Arity::optional,
                        .completes = Completes::node}},
          .options = {{.name = "now", .help = "Stop its jobs at once, and refund their runs"},
                      {.name = "force", .help = "Tell the first machine nothing, because it is gone"},
                      dry_run_option()},
          .examples = {"bursar cluster leave", "bursar cluster leave gpu3"},
          .offline = true};
}

Command cluster_token_command() {
  return {.name = "token",
          .summary = "Print a new line that joins machines",
          .details =
              "Any number of machines can join with it until it expires, or `bursar token revoke` ends it. Keep it as "
              "you would root's password.",
          .options = {{.name = "expires", .value = "DURATION", .help = "How long it lasts (default: 2h)"}},
          .examples = {"bursar cluster token --expires 10min"},
          .offline = true};
}

}  // namespace

Command cluster_command() {
  return {.name = "cluster",
          .summary = "Make a cluster of machines that have no scheduler",
          .details = "Each of these needs root.",
          .examples = {"bursar cluster init", "bursar cluster leave"},
          .offline = true,
          .subcommands = {cluster_init_command(), cluster_join_command(), cluster_leave_command(),
                          cluster_token_command()}};
}

}  // namespace bursar
