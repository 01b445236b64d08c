#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "cli/commands/commands.hpp"
#include "cli/commands/job_options.hpp"
#include "cli/framework/output.hpp"
#include "cli/jobs/dry_run.hpp"
#include "cli/jobs/job_folders.hpp"
#include "cli/jobs/job_program.hpp"
#include "formats/json.hpp"

namespace bursar {
namespace {

constexpr auto kDelayingKeys = std::to_array<std::string_view>({"hold", "begin_at", "after", "after_ok"});

int submit(const Arguments& arguments) {
  const JobProgram program = job_program(arguments);
  const json::object body = job_body(arguments, program.fields);
  const Client client{arguments};
  if (arguments.has("dry-run")) {
    require_job_folders(client, body);
    const json::value estimate = client.post("/v1/estimates", body);
    print_warnings(estimate.as_object());
    if (std::ranges::any_of(kDelayingKeys, [&](std::string_view key) { return body.contains(key); })) {
      print_note("the estimate is for a job that is free to start now, with no hold, --begin or dependency");
    }
    print_answer(arguments, estimate, dry_run_text);
  } else {
    print_answer(arguments, submit_job(client, body),
                 [](const JsonFields& job) { return fmt::format("{}\n", job.required_integer("id")); });
  }
  program.print_notes();
  return 0;
}

}  // namespace

Command submit_command() {
  std::vector<Option> options = batch_job_options();
  options.push_back({.name = "array", .value = "INDICES", .help = "One job for each index: 0-99%8 runs 8 at a time"});
  options.push_back({.name = "dry-run", .help = "Submit nothing; show the likely start and the cost"});
  return {
      .name = "submit",
      .summary = "Queue a job and print its id",
      .details =
          "The job runs as you, in this folder and environment. When it is preempted it gets the stop signal, "
          "and later runs again from the start of its command, so keep checkpoints in $BURSAR_CHECKPOINT_DIR.\n"
          "A script is copied when it is submitted, and needs no execute bit. Its #SBATCH lines are read as "
          "options, and those on the command line override them.",
      .operands = {program_operand()},
      .options = std::move(options),
      .examples = {"bursar submit --gpus 4 --min-runtime 2h -- python train.py",
                   "bursar submit --array 0-99%8 --free sweep.sh",
                   "bursar submit --nodes 4 --gpus 8 --min-runtime 8h --dry-run train.sh"},
      .json = true,
      .run = submit,
  };
}

}  // namespace bursar
