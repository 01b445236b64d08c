#include "cli/demo/story.hpp"

#include <cstdlib>
#include <string>

#include "formats/json.hpp"
#include "formats/numbers.hpp"

namespace bursar {
namespace {

constexpr Duration kDemoStep = std::chrono::milliseconds{500};

// The shape of any job that can be preempted: load the checkpoint, work, and save on the stop signal.
constexpr std::string_view kDemoScript = R"sh(#!/bin/sh
checkpoint=$BURSAR_CHECKPOINT_DIR/step
step=0
if [ -f "$checkpoint" ]; then
  step=$(cat "$checkpoint")
  echo "resuming from the checkpoint at step $step"
fi
trap 'echo $step > "$checkpoint"; echo "saved a checkpoint at step $step"; exit 0' TERM
while [ "$step" -lt "$1" ] && [ -d "$BURSAR_CHECKPOINT_DIR" ]; do
  sleep "$2" &
  wait
  step=$((step + 1))
  echo "step $step of $1"
done
)sh";

}  // namespace

int Part::steps() const { return static_cast<int>(work / kDemoStep); }

json::object part_job(const Part& part, int speed, const std::filesystem::path& folder) {
  const char* const path = secure_getenv("PATH");
  const double step_seconds = std::chrono::duration<double>(kDemoStep).count() / speed;
  return {{"name", part.name},
          {"budget", part.team->name},
          {"gpus", part.gpus},
          {"min_runtime_seconds", json_seconds(Duration{part.min_runtime} / speed)},
          {"grace_seconds", 3},
          {"script", kDemoScript},
          {"command", json::array{std::to_string(part.steps()), format_number(step_seconds)}},
          {"directory", folder.string()},
          {"environment", json::object{{"PATH", path != nullptr ? path : "/usr/bin:/bin"}}}};
}

}  // namespace bursar
