#include "server/dashboard/dashboard.hpp"

#include "server/dashboard/change_stream.hpp"
#include "server/dashboard/demand.hpp"
#include "server/dashboard/static_files.hpp"
#include "server/dashboard/timeline.hpp"

namespace bursar {

void install_dashboard(Router& router, Tasks& tasks, Observers& observers) {
  install_static_files(router);
  install_change_stream(router, observers);
  install_timeline(router, tasks);
  install_demand(router, tasks, observers);
}

}  // namespace bursar
