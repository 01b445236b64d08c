#pragma once

#include <string>

#include "formats/json.hpp"

namespace bursar {

// The answer of POST /v1/estimates, for people.
std::string dry_run_text(const JsonFields& estimate);

}  // namespace bursar
