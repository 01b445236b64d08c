#pragma once

#include "cli/framework/command.hpp"

namespace bursar {

// `bursar` itself, with every command below it.
const Command& command_tree();

Command attach_command();
Command backup_command();
Command budget_command();
Command dashboard_command();
Command doctor_command();
Command drain_command();
Command hand_back_command();
Command import_command();
Command nodes_command();
Command report_command();
Command serve_command();
Command shell_command();
Command simulate_command();
Command token_command();
Command undrain_command();
Command verify_command();
Command version_command();

}  // namespace bursar
