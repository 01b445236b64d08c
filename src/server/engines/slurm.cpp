#include "engine/slurm/slurm_engine.hpp"
#include "server/engines/engines.hpp"
#include "server/server.hpp"

namespace bursar {

std::unique_ptr<Engine> make_slurm_engine(const Server& server, const EngineRequest& request) {
  const YamlSection& options = request.options;
  const std::string partition = options.text("partition").value_or(SlurmSettings{}.partition);
  return make_slurm_engine({.conf = options.path("conf").value_or(""),
                            .partition = partition,
                            .run_partition = options.text("run_partition").value_or(partition + "-run"),
                            .shadow = server.options().shadow,
                            .may_write = [&server] { return server.may_act(); }});
}

}  // namespace bursar
