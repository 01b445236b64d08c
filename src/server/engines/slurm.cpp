#include "engine/slurm/slurm_engine.hpp"
#include "server/base/common_settings.hpp"
#include "server/engines/engines.hpp"

namespace bursar {
namespace {

std::unique_ptr<Engine> configured_slurm_engine(const EngineRequest& request) {
  const YamlSection& options = request.options;
  return make_slurm_engine({.conf = readable_file(options, "conf"),
                            .partitions = {options.words("partition"), options.words("run_partition")},
                            .shadow = request.shadow,
                            .may_write = request.may_act});
}

}  // namespace

EngineKind slurm_engine_kind() {
  return {.name = "slurm",
          .abilities = {.own_queue = true, .time_limits = true, .munge = true},
          .make = configured_slurm_engine};
}

}  // namespace bursar
