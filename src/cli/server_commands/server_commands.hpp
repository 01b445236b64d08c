#pragma once

// Commands that need libraries too slow to load at every `bursar submit`. They are declared in cli/commands with no
// function, and the client hands its command line to bursar-server, which runs these.

#include "cli/framework/command.hpp"

namespace bursar {

int run_serve(const Arguments& arguments);
int run_backup(const Arguments& arguments);
int run_restore(const Arguments& arguments);
int run_verify(const Arguments& arguments);
int run_simulate(const Arguments& arguments);
int run_import(const Arguments& arguments);
int run_budget_apply(const Arguments& arguments);
int run_budget_whatif(const Arguments& arguments);
int run_cluster_init(const Arguments& arguments);
int run_cluster_join(const Arguments& arguments);
int run_cluster_leave(const Arguments& arguments);
int run_cluster_token(const Arguments& arguments);
int run_doctor(const Arguments& arguments);
int run_stop_runs(const Arguments& arguments);
int run_hand_back(const Arguments& arguments);

}  // namespace bursar
