#pragma once

#include <string>
#include <vector>

namespace bursar {

class Server;

// What is always so of this server, and people should know.
std::vector<std::string> standing_notes(const Server& server);

// GET /v1/status and /healthz. Both answer on a standby, and while the store is failing.
void install_status(Server& server);

}  // namespace bursar
