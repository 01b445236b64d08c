#pragma once

namespace bursar {

class Server;

void install_access(Server& server);

}  // namespace bursar
