#pragma once

namespace bursar {

class Server;

void install_dashboard(Server& server);

}  // namespace bursar
