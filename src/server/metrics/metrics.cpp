#include "server/metrics/metrics.hpp"

#include "server/server.hpp"

namespace bursar {

void install_metrics(Server& /*server*/) {}

}  // namespace bursar
