#include "server/utilization/utilization.hpp"

#include "server/server.hpp"

namespace bursar {

void install_utilization(Server& /*server*/) {}

}  // namespace bursar
