#include "cli/commands/commands.hpp"

#include <initializer_list>
#include <utility>

namespace bursar {
namespace {

// With a name, it has only that command, if there is one.
Command make_command_tree(std::string_view only = {}) {
  Command root{
      .name = "bursar",
      .summary = "A GPU scheduler that delivers budgets of time",
      .details =
          "Leaders fund a tree of budgets. bursar delivers that GPU time, lends out whatever is unused, and can always "
          "say why. `bursar COMMAND --help` describes a command, with examples.",
      .examples = {"bursar demo", "bursar submit --gpus 4 --min-runtime 2h -- python train.py", "bursar why 17"},
  };
  const auto add = [&](std::string_view group, std::initializer_list<Command (*)()> declarations) {
    for (const auto declare : declarations) {
      if (!only.empty() && !root.subcommands.empty()) return;
      Command command = declare();
      if (only.empty() || command.name == only) root.subcommands.emplace_back(std::move(command)).group = group;
    }
  };
  add("Jobs", {submit_command, run_command,     rehearse_command, shell_command,   attach_command, notebook_command,
               exec_command,   forward_command, jobs_command,     show_command,    why_command,    logs_command,
               wait_command,   update_command,  hold_command,     release_command, cancel_command, resubmit_command,
               clean_command,  notify_command,  saved_command});
  add("Budgets",
      {budget_command, person_command, reserve_command, reservations_command, unreserve_command, report_command,
       price_command, whatif_command, measures_command, utilization_command, dashboard_command});
  add("Running a cluster", {serve_command, cluster_command, status_command, nodes_command, drain_command,
                            undrain_command, maintenance_command, token_command, doctor_command, hand_back_command,
                            stop_runs_command, backup_command, restore_command, verify_command});
  add("Trying it", {demo_command, simulate_command, import_command, export_command, shadow_command});
  add("This program", {completion_command, manual_command, version_command});
  return root;
}

}  // namespace

const Command& command_tree() {
  static const Command tree = make_command_tree();
  return tree;
}

Command command_tree_for(std::string_view first_word) {
  Command root = make_command_tree(first_word);
  if (root.subcommands.empty()) return command_tree();
  return root;
}

}  // namespace bursar
