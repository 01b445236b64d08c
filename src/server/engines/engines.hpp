#pragma once

#include <memory>
#include <string>

#include "engine/engine.hpp"
#include "formats/yaml.hpp"

namespace bursar {

class Server;

struct EngineRequest {
  std::string cluster;
  // The value of the engine's own key (`local`, `slurm` or `kubernetes`) in that cluster's entry; it may be empty.
  YamlSection options;
};

// Each reads its options and Server::options(), throws InputError for bad ones, and starts nothing before
// Engine::start. They are called at start, and again each time that a standby becomes the leader.
std::unique_ptr<Engine> make_local_engine(const Server& server, const EngineRequest& request);
std::unique_ptr<Engine> make_slurm_engine(const Server& server, const EngineRequest& request);
std::unique_ptr<Engine> make_kubernetes_engine(const Server& server, const EngineRequest& request);

}  // namespace bursar
