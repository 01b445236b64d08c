#pragma once

namespace bursar {

class Server;

void install_health(Server& server);

}  // namespace bursar
