#include "server/dashboard/dashboard.hpp"

#include "server/dashboard/change_stream.hpp"
#include "server/dashboard/demand.hpp"
#include "server/dashboard/static_files.hpp"
#include "server/dashboard/timeline.hpp"
#include "server/server.hpp"

namespace bursar {

void install_dashboard(Server& server) {
  install_static_files(server.router());
  install_change_stream(server);
  install_timeline(server);
  install_demand(server);
}

}  // namespace bursar
