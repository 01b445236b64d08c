#include "cli/commands/commands.hpp"

namespace bursar {

Command verify_command() { return {.name = "verify", .summary = "Not written yet"}; }

}  // namespace bursar
