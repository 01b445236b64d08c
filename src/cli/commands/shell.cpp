#include "cli/commands/commands.hpp"

namespace bursar {

Command shell_command() { return {.name = "shell", .summary = "Not written yet"}; }

Command attach_command() { return {.name = "attach", .summary = "Not written yet"}; }

}  // namespace bursar
