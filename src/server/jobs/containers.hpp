#pragma once

// Images, on engines that run processes. The job becomes a script, container.sh, so those engines know nothing of them.

#include <optional>
#include <string>

#include "engine/engine.hpp"
#include "server/jobs/job_spec.hpp"

namespace bursar {

// Throws InputError unless such an engine can run the job as it asks, with its image and mounts.
void check_container(const JobSpec& spec, const Program& program, const EngineAbilities& engine);

// What the engine is to run.
Program for_engine(Program program, const EngineAbilities& engine);

// Why container.sh gave up, if that is what this end of a run says.
std::optional<std::string> container_failure(const RunEnded& report, Duration lasted);

}  // namespace bursar
