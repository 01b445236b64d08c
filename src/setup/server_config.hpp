#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "formats/yaml.hpp"

namespace bursar::setup {

// The text of bursar.yaml for a server that runs Slurm and listens with TLS. Each section that changes is turned into
// a comment and written anew at the end, and the rest stays as it was. Throws InputError for a server that has
// other work.
std::string config_for_cluster(const std::string& text);

// By a configuration that has been through that.
std::string server_url(const YamlSection& config, const std::string& address);
std::filesystem::path certificate_file(const YamlSection& config);

}  // namespace bursar::setup
