#pragma once

#include "cli/framework/command.hpp"

namespace bursar {

// `bursar` itself, with every command below it.
const Command& command_tree();
// As much of it as a line that begins with this word needs, which is quicker to make.
Command command_tree_for(std::string_view first_word);

Command attach_command();
Command exec_command();
Command forward_command();
Command notebook_command();
Command backup_command();
Command restore_command();
Command budget_command();
Command person_command();
Command hold_command();
Command release_command();
Command resubmit_command();
Command clean_command();
Command notify_command();
Command cancel_command();
Command completion_command();
Command dashboard_command();
Command demo_command();
Command doctor_command();
Command drain_command();
Command hand_back_command();
Command import_command();
Command jobs_command();
Command logs_command();
Command manual_command();
Command measures_command();
Command nodes_command();
Command rehearse_command();
Command report_command();
Command reservations_command();
Command reserve_command();
Command unreserve_command();
Command maintenance_command();
Command price_command();
Command run_command();
Command saved_command();
Command serve_command();
Command shadow_command();
Command cluster_command();
Command shell_command();
Command show_command();
Command simulate_command();
Command status_command();
Command stop_runs_command();
Command submit_command();
Command token_command();
Command undrain_command();
Command update_command();
Command utilization_command();
Command verify_command();
Command version_command();
Command wait_command();
Command whatif_command();
Command export_command();
Command why_command();

}  // namespace bursar
