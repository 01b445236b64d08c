#include "cli/commands/commands.hpp"

namespace bursar {

Command import_command() { return {.name = "import", .summary = "Not written yet"}; }

}  // namespace bursar
