#pragma once

#include <string>
#include <vector>

#include "cli/framework/command.hpp"
#include "formats/json.hpp"

namespace bursar {

// One line for each thing that would break jobs on this machine, with its fix. `first` is the first machine's answer
// to POST /v1/machines/check, which has only just come.
std::vector<std::string> problems_in_joining(const JsonFields& first, const Arguments& arguments);

// Throws InputError unless the Slurm that is installed here, if any, is of the first machine's release.
void require_same_release(const JsonFields& first);

// Slurm needs no names, but some jobs do. Empty if all is well.
std::string advice_on_names(const JsonFields& first, const std::string& own_name);

}  // namespace bursar
