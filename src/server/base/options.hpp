#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace bursar {

// The flags of `bursar serve`. Each overrides the configuration file; an empty one was not given.
// Server::options() has `state` and `database` filled in from that file.
struct ServeOptions {
  std::filesystem::path state;
  std::filesystem::path default_state;
  std::filesystem::path config;
  std::filesystem::path budgets;
  std::string engine;
  bool shadow = false;
  std::optional<int> logical_gpus;
  std::optional<int> logical_nodes;
  std::string listen;
  std::string database;
  bool new_store = false;

  [[nodiscard]] std::filesystem::path socket() const { return state / "bursar.sock"; }
};

}  // namespace bursar
