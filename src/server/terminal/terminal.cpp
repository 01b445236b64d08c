#include "server/terminal/terminal.hpp"

#include "server/server.hpp"

namespace bursar {

void install_terminal(Server& /*server*/) {}

}  // namespace bursar
