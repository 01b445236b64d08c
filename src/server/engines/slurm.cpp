#include "engine/slurm/slurm_engine.hpp"
#include "server/base/common_settings.hpp"
#include "server/engines/engines.hpp"

namespace bursar {
namespace {

std::unique_ptr<Engine> configured_slurm_engine(const EngineRequest& request) {
  const YamlSection& options = request.options;
  const std::string partition = options.text("partition").value_or(SlurmSettings{}.partition);
  return make_slurm_engine({.conf = readable_file(options, "conf"),
                            .partition = partition,
                            .run_partition = options.text("run_partition").value_or(partition + "-run"),
                            .shadow = request.shadow,
                            .may_write = request.may_act});
}

}  // namespace

EngineKind slurm_engine_kind() {
  return {.name = "slurm", .abilities = {.own_queue = true, .munge = true}, .make = configured_slurm_engine};
}

}  // namespace bursar
