#include "server/webhooks/webhooks.hpp"

#include "server/server.hpp"

namespace bursar {

void install_webhooks(Server& /*server*/) {}

}  // namespace bursar
