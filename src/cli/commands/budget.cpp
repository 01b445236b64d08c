#include "cli/commands/commands.hpp"

namespace bursar {

Command budget_command() { return {.name = "budget", .summary = "Not written yet"}; }

}  // namespace bursar
