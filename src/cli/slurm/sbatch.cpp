// For programs that call sbatch themselves, as submitit does.

#include <fmt/format.h>

#include <algorithm>

#include "cli/commands/job_options.hpp"
#include "cli/jobs/job_program.hpp"
#include "cli/slurm/slurm_commands.hpp"
#include "formats/json.hpp"
#include "formats/sbatch_script.hpp"

namespace bursar {

int run_sbatch(const std::vector<std::string>& words) {
  std::vector<std::string> operands = words;
  std::vector<SbatchOption> options = take_sbatch_options(operands);
  const bool parsable = std::ranges::count(options, "parsable", &SbatchOption::name) > 0;

  Script script;
  if (const auto wrap = std::ranges::find(options, "wrap", &SbatchOption::name); wrap != options.end()) {
    script = {.name = "wrap", .bytes = "#!/bin/sh\n" + wrap->value + '\n'};
    options.erase(wrap);
  } else {
    script = read_script(operands.empty() ? "-" : operands.front());
    if (!operands.empty()) operands.erase(operands.begin());
  }
  options.push_back({.name = "parsable"});  // With any option at all, it gets no GPU unless it asks.

  const Arguments none;
  JobProgram program = script_program(script, none, std::move(options));
  program.fields["command"] = json_strings(operands);
  program.fields["environment"].as_object()[kFromSbatchVariable] = "1";
  program.fields.emplace("output", program.fields.contains("array") ? "slurm-%A_%a.out" : "slurm-%j.out");
  const json::object job = submit_job(Client{none}, job_body(none, program.fields));
  fmt::print("{}{}\n", parsable ? "" : "Submitted batch job ", job.at("id").as_int64());
  program.print_notes();
  return 0;
}

}  // namespace bursar
