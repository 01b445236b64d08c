#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "engine/engine.hpp"
#include "formats/yaml.hpp"
#include "server/base/options.hpp"

namespace bursar {

// What an engine is made from.
struct EngineRequest {
  std::string cluster;
  bool shadow = false;
  YamlSection options;  // Under the engine's own key in that cluster's entry; it may be empty.
  const ServeOptions& server;
  std::function<bool()> may_act;  // False once another server may have become the leader.
};

struct EngineKind {
  std::string_view name;  // As in the configuration and the API.
  EngineAbilities abilities;
  // Reads the options, throws InputError for bad ones, and starts nothing before Engine::start. It is called at start,
  // and again each time that the server comes to lead.
  std::function<std::unique_ptr<Engine>(const EngineRequest&)> make;
};

}  // namespace bursar
