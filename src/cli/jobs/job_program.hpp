#pragma once

#include <boost/json/object.hpp>

#include "cli/framework/command.hpp"

namespace bursar {

Operand program_operand();  // Named COMMAND.

// The fields of a job that say what it runs. For a script: its text, and what its #SBATCH lines ask for.
boost::json::object job_program(const Arguments& arguments);

}  // namespace bursar
