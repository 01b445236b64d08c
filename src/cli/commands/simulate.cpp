#include "cli/commands/commands.hpp"

namespace bursar {

Command simulate_command() { return {.name = "simulate", .summary = "Not written yet"}; }

}  // namespace bursar
