#pragma once

#include <string>

#include "formats/json.hpp"

namespace bursar {

// What a rehearsal found, as `rehearse --json` prints it. `job` is the API's, after its first run was stopped.
json::object rehearsal_findings(const JsonFields& job, const std::string& second_run_output, bool named_folder);

std::string rehearsal_text(const JsonFields& findings);

}  // namespace bursar
