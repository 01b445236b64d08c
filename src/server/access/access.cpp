#include "server/access/access.hpp"

#include "server/server.hpp"

namespace bursar {

void install_access(Server& /*server*/) {}

}  // namespace bursar
