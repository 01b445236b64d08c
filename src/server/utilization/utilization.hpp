#pragma once

namespace bursar {

class Server;

void install_utilization(Server& server);

}  // namespace bursar
