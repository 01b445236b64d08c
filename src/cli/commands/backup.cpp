#include "cli/commands/commands.hpp"

namespace bursar {

Command backup_command() { return {.name = "backup", .summary = "Not written yet"}; }

}  // namespace bursar
