#include "server/dashboard/dashboard.hpp"

#include "server/server.hpp"

namespace bursar {

void install_dashboard(Server& /*server*/) {}

}  // namespace bursar
