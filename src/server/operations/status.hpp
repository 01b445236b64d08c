#pragma once

#include <string>
#include <vector>

#include "server/base/configuration.hpp"
#include "server/base/settings.hpp"

namespace bursar {

class ControlLoop;
class Router;
class Tasks;
struct StoreAddress;

// What is always so of this server, and people should know.
std::vector<std::string> standing_notes(const ServerSettings& settings);

// GET /v1/status and /healthz. Both answer on a standby, and while the store is failing.
void install_status(Router& router, Tasks& tasks, const ControlLoop& loop, const Configuration& configuration,
                    const Setting<ServerSettings>& settings, const StoreAddress& store);

}  // namespace bursar
