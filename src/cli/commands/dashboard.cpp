#include "cli/commands/commands.hpp"

namespace bursar {

Command dashboard_command() { return {.name = "dashboard", .summary = "Not written yet"}; }

}  // namespace bursar
