#pragma once

#include <string_view>

#include "core/units.hpp"

namespace bursar {

// As sbatch reads --begin: now+60, now+2hours, 16:00, 4pm, teatime, tomorrow, 2026-03-04T18:00, and with the month
// first, 03/04/26, 03.04 or 030426. A time of day or a date with no year is the next such.
Time parse_sbatch_time(std::string_view text, Time now);

}  // namespace bursar
