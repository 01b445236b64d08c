#pragma once

#include <sys/types.h>

#include <vector>

#include "engine/local/local_engine.hpp"
#include "engine/local/machine.hpp"
#include "engine/local/run/journal.hpp"
#include "os/fd.hpp"

namespace bursar {

struct LaunchedRun {
  RunPlacement placement;
  pid_t supervisor = 0;
  Fd connection;
};

// Starts the supervisor of a run that has none, and that none has claimed. Throws std::system_error.
//
// The control socket listens before the supervisor exists and for as long as it lives, and the supervisor claims the
// journal before it forks. So wherever the server dies, the next one finds a listener, a claim, or a run that never
// began.
LaunchedRun launch_supervisor(const LaunchOrder& order, const Program& program, std::vector<std::vector<int>> devices,
                              const LocalSettings& settings, const Machine& machine);

}  // namespace bursar
