#include <utility>
#include <vector>

#include "cli/commands/commands.hpp"

namespace bursar {
namespace {

// `command` has its own options, and gets those that every kind of history takes.
Command history_importer(Command command) {
  command.operands = {
      {.name = "FILE", .help = "The history, gzipped or not; - for standard input", .completes = Completes::file}};
  const std::vector<Option> shared{
      {.name = "shares",
       .value = "FILE",
       .help = "What sshare or sacctmgr prints (default: each account's part of the use)",
       .completes = Completes::file},
      {.name = "nodes",
       .value = "FILE",
       .help = "What `scontrol show node` prints (default: the most GPUs held at once)",
       .completes = Completes::file},
      {.name = "gpus-per-node", .value = "N", .help = "The size of the nodes that it infers"},
      {.name = "min-runtime",
       .value = "DURATION",
       .help = "Each job's, unless its time limit is shorter (default: 1h)"},
      {.name = "grace", .value = "DURATION", .help = "Each job's (default: 30s)"},
      {.name = "restart", .value = "DURATION", .help = "The work that resuming costs a job (default: 1m)"},
      {.name = "free",
       .value = "NAME[,NAME...]",
       .help = "Partitions, QOS or queues whose jobs become free",
       .repeats = true}};
  command.options.insert(command.options.begin(), {.name = "out",
                                                   .value = "DIR",
                                                   .help = "The scenario's folder",
                                                   .required = true,
                                                   .completes = Completes::folder});
  command.options.insert(command.options.end(), shared.begin(), shared.end());
  command.json = true;
  command.offline = true;
  return command;
}

}  // namespace

Command import_command() {
  const Option fields{.name = "fields", .value = "NAME,NAME...", .help = "The columns of a file with no header"};
  const Option zone{.name = "timezone",
                    .value = "ZONE",
                    .help = "The cluster's, such as Europe/Oslo (default: for sacct this machine's, else UTC)"};
  const Option dates{.name = "dates",
                     .value = "ORDER",
                     .help = "How to read a date such as 03/04/2026",
                     .choices = {"day-first", "month-first"}};
  Command sacct{
      .name = "sacct",
      .summary = "Import what Slurm's sacct prints",
      .details =
          "It reads -P, -p, other delimiters and --json. The fullest history comes from:\n"
          "sacct -a -X -D -P -S now-30days -E now -o "
          "JobID,User,Account,Partition,QOS,Submit,Eligible,Start,End,Elapsed,State,AllocTRES,NNodes,Timelimit",
      .options = {fields,
                  {.name = "delimiter", .value = "TEXT", .help = "What sacct's --delimiter was, if it is not found"},
                  zone,
                  dates,
                  {.name = "cpus-as-gpus", .help = "Replay a cluster's CPUs as if each were a GPU"}},
      .examples = {"bursar import sacct history.txt --shares shares.txt --nodes nodes.txt --out lab"}};
  Command swf{.name = "swf",
              .summary = "Import a log in the Standard Workload Format",
              .details = "Each processor becomes a GPU, and each group a budget.",
              .examples = {"bursar import swf log.swf.gz --out lab"}};
  Command csv{
      .name = "csv",
      .summary = "Import any table with a row for each job",
      .details =
          "It needs submit; gpus or gpus_per_node; and duration, or start and end. It also takes job, user, "
          "budget, wait, time_limit, nodes, gpu_type, cluster and partition. Columns with those names, or with "
          "the usual ones of public traces, need no mapping.",
      .options = {{.name = "map", .value = "FIELD=COLUMN,...", .help = "Which column holds a field", .repeats = true},
                  fields,
                  {.name = "time-unit",
                   .value = "UNIT",
                   .help = "What bare numbers count (default: s)",
                   .choices = {"us", "ms", "s", "m", "h", "d"}},
                  zone,
                  dates},
      .examples = {"bursar import csv trace.csv --map budget=lab,submit=queued_at,gpus=cards --out lab"}};
  return {.name = "import",
          .summary = "Turn a cluster's history into a scenario",
          .details =
              "`bursar simulate` then compares the policies with the waits that really happened. Every job that "
              "ran is kept. It says what it left out, and what it had to assume.",
          .examples = {"bursar import sacct history.txt --out lab"},
          .offline = true,
          .subcommands = {history_importer(std::move(sacct)), history_importer(std::move(swf)),
                          history_importer(std::move(csv))}};
}

}  // namespace bursar
