#include "server/health/health.hpp"

#include "server/server.hpp"

namespace bursar {

void install_health(Server& /*server*/) {}

}  // namespace bursar
