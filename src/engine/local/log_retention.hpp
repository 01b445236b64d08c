#pragma once

#include <stop_token>

#include "engine/local/run/layout.hpp"

namespace bursar {

// Deletes the log, script and shell history of each job that has not run for that long. Never a checkpoint.
void delete_old_logs(const LocalLayout& layout, Duration retention, const std::stop_token& stop);

}  // namespace bursar
