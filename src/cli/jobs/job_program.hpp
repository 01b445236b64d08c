#pragma once

#include <boost/json/object.hpp>
#include <string>
#include <vector>

#include "cli/framework/command.hpp"
#include "formats/json.hpp"
#include "formats/sbatch_lines.hpp"

namespace bursar {

Operand program_operand();  // Named COMMAND.

struct JobProgram {
  boost::json::object fields;      // What it runs. For a script: its text, and what its #SBATCH lines ask for.
  std::vector<std::string> notes;  // To be printed once the job is accepted, so that a refusal stays one line.

  void print_notes() const;
};

struct Script {
  std::string name;
  std::string bytes;
};

Script read_script(const std::string& path);  // "-" is standard input.
JobProgram script_program(const Script& script, const Arguments& arguments, std::vector<SbatchOption> more = {});

JobProgram job_program(const Arguments& arguments);

// For a job that is resubmitted at another size: adds what its script's #SBATCH lines then come to.
void resize_script(const JsonFields& job, const Arguments& arguments, boost::json::object& changes);

}  // namespace bursar
