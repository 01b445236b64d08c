#include "cli/commands/commands.hpp"

namespace bursar {

Command simulate_command() {
  return {
      .name = "simulate",
      .summary = "Run a scenario through the scheduler, and score the schedule",
      .details =
          "A scenario is a folder with nodes.csv, budgets.csv and jobs.csv, such as `bursar import` writes. The "
          "output is runs.csv, bookings.csv, scores.json and report.html; with several policies, the first three go "
          "in a folder for each.\n"
          "The policies are bursar and four baselines: fairshare, priority, quota and slurm.",
      .operands = {{.name = "SCENARIO", .help = "The scenario's folder", .completes = Completes::folder}},
      .options = {{.name = "policy",
                   .value = "NAME[,NAME...]",
                   .help = "The policies to put side by side, or all (default: bursar)",
                   .repeats = true},
                  {.name = "until",
                   .value = "DURATION",
                   .help = "When to stop (default: with the last submission, or if that is within two days, when the "
                           "work is done)"},
                  {.name = "warmup",
                   .value = "DURATION",
                   .help = "How long to leave out of the scores (default: 7d of three weeks or more, else none)"},
                  {.name = "hide-saves", .help = "Do not tell the policy when runs save, to see what knowing it gains"},
                  {.name = "out",
                   .value = "DIR",
                   .help = "Where to write (default: the scenario's name with -schedule, in this folder)",
                   .completes = Completes::folder},
                  {.name = "config",
                   .value = "FILE",
                   .help = "A server's configuration, whose policy section is used",
                   .completes = Completes::file}},
      .examples = {"bursar simulate lab --until 37d --warmup 7d --out results",
                   "bursar simulate lab --policy bursar,fairshare,quota"},
      .json = true,
      .offline = true,
  };
}

}  // namespace bursar
