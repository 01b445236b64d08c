#pragma once

#include "server/options.hpp"

namespace bursar {

class Server;

// Every feature but access, which alone opens sockets.
void install_features(Server& server);

// Runs a server until SIGTERM or SIGINT, and leaves its jobs running. SIGHUP reloads the configuration.
void serve(const ServeOptions& flags);

}  // namespace bursar
