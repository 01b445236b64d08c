#pragma once

#include <filesystem>

#include "server/base/options.hpp"

namespace bursar {

// People reach the socket, their logs and their checkpoints through this folder, whatever the server's umask.
void make_state_folder(const std::filesystem::path& folder);

// Throws the InputError that `serve` would for these flags and their configuration, and touches no state.
void check_configuration(const ServeOptions& flags);

std::filesystem::path state_folder_of(const ServeOptions& flags);

// Runs a server until SIGTERM or SIGINT, and leaves its jobs running. SIGHUP reloads the configuration.
void serve(const ServeOptions& flags);

}  // namespace bursar
