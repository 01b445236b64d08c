#include "cli/commands/commands.hpp"

namespace bursar {

Command hand_back_command() { return {.name = "hand-back", .summary = "Not written yet"}; }

}  // namespace bursar
