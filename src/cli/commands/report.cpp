#include "cli/commands/commands.hpp"

namespace bursar {

Command report_command() { return {.name = "report", .summary = "Not written yet"}; }

}  // namespace bursar
