#include "cli/commands/commands.hpp"

namespace bursar {

Command nodes_command() { return {.name = "nodes", .summary = "Not written yet"}; }

Command drain_command() { return {.name = "drain", .summary = "Not written yet"}; }

Command undrain_command() { return {.name = "undrain", .summary = "Not written yet"}; }

}  // namespace bursar
