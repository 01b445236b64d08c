#include "cli/commands/commands.hpp"

namespace bursar {

Command doctor_command() { return {.name = "doctor", .summary = "Not written yet"}; }

}  // namespace bursar
