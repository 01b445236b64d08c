#pragma once

namespace bursar {

class Server;

// The sockets, who is calling on them, and the tokens that say so.
void install_access(Server& server);

}  // namespace bursar
