#include "cli/commands/commands.hpp"

namespace bursar {

Command serve_command() { return {.name = "serve", .summary = "Not written yet"}; }

}  // namespace bursar
