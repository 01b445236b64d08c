#pragma once

namespace bursar {

class Server;

void install_terminal(Server& server);

}  // namespace bursar
