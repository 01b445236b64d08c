#include "cli/commands/commands.hpp"

namespace bursar {

Command backup_command() {
  return {.name = "backup",
          .summary = "Copy the store to one file, while the server runs",
          .details =
              "The copy is of one moment, and is a SQLite file even if the store is PostgreSQL. It holds every job's "
              "environment, so only you may read it. Logs and checkpoints are not in it.\n"
              "It asks the server, unless --state or --database names a store to read directly.",
          .operands = {{.name = "FILE",
                        .help = "A new file, or a folder for one named by the time (default: this folder)",
                        .arity = Arity::optional,
                        .completes = Completes::file}},
          .options = {{.name = "state", .value = "DIR", .help = "A state folder", .completes = Completes::folder},
                      {.name = "database", .value = "URL", .help = "postgres://... or sqlite:PATH"}},
          .examples = {"bursar backup /var/backups/bursar", "bursar backup before-upgrade.db"},
          .json = true};
}

Command restore_command() {
  return {.name = "restore",
          .summary = "Make a store from a backup",
          .details =
              "It never replaces a store: move the old one away first. A server that has lost its store goes on as "
              "soon as this ends. With --database it also moves a lab from SQLite to PostgreSQL, or back.\n"
              "It revokes every token, and a job that may have run since the backup does not run again by itself.",
          .operands = {{.name = "FILE", .help = "From `bursar backup`", .completes = Completes::file}},
          .options = {{.name = "state",
                       .value = "DIR",
                       .help = "The state folder (default: as for serve)",
                       .completes = Completes::folder},
                      {.name = "database", .value = "URL", .help = "An empty postgres://... or a new sqlite:PATH"},
                      {.name = "latest",
                       .help = "No server has run since the backup, as in a move: keep its tokens, and hold no job"}},
          .examples = {"bursar restore before-upgrade.db --state /var/lib/bursar"},
          .offline = true};
}

}  // namespace bursar
