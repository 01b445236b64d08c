#include "cli/commands/commands.hpp"

namespace bursar {

Command verify_command() {
  return {.name = "verify",
          .summary = "Recount the ledger, and check the store against the rules",
          .details =
              "It checks that jobs agree with their runs, that no GPU was given twice, that no run was preempted "
              "inside its minimum runtime, and that GPU time adds up. It exits 1 if it finds a fault.\n"
              "It asks the server, which also compares each budget's use with its runs. FILE, --state or --database "
              "names a store to read directly.",
          .operands = {{.name = "FILE", .help = "A backup", .arity = Arity::optional, .completes = Completes::file}},
          .options = {{.name = "state", .value = "DIR", .help = "A state folder", .completes = Completes::folder},
                      {.name = "database", .value = "URL", .help = "postgres://... or sqlite:PATH"}},
          .examples = {"bursar verify", "bursar verify before-upgrade.db"},
          .json = true};
}

}  // namespace bursar
