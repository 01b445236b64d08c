#include "cli/commands/commands.hpp"

namespace bursar {

Command token_command() { return {.name = "token", .summary = "Not written yet"}; }

}  // namespace bursar
