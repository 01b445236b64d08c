#include "formats/mistake.hpp"
#include "server/engines/engines.hpp"
#include "server/server.hpp"

namespace bursar {

std::unique_ptr<Engine> make_slurm_engine(const Server& /*server*/, const EngineRequest& /*request*/) {
  throw Mistake{"this build has no slurm engine"};
}

}  // namespace bursar
