#include "formats/mistake.hpp"
#include "server/engines/engines.hpp"
#include "server/server.hpp"

namespace bursar {

std::unique_ptr<Engine> make_local_engine(const Server& /*server*/, const EngineRequest& /*request*/) {
  throw Mistake{"this build has no local engine"};
}

}  // namespace bursar
