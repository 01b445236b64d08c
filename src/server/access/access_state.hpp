#pragma once

#include <string>

#include "server/access/access_settings.hpp"
#include "server/access/gate.hpp"
#include "server/access/tokens.hpp"
#include "server/http/http_server.hpp"
#include "server/runtime/tasks.hpp"

namespace bursar {

// What this folder's routes and observers share.
struct AccessState {
  AccessState(Router& router, const Clock& clock, Configuration& configuration)
      : settings{configuration.section("access", read_access_settings)},
        tokens{clock},
        gate{router, clock, tokens, settings},
        http{[this](Request request, const Reply& reply) { gate.admit(std::move(request), reply); }, settings->limits} {
  }

  Setting<AccessSettings> settings;
  Tokens tokens;
  Gate gate;
  std::string url;  // Where it listens on TCP, if it does. Set before the first request.
  HttpServer http;
};

}  // namespace bursar
