#pragma once

// Keeps a run from opening GPUs that are not its own, in version 1 or 2 of cgroups. Only cgroups that bursar makes
// itself, below the server's own, are ever changed.

#include <expected>
#include <filesystem>
#include <string>
#include <vector>

namespace bursar {

// The cgroup below which runs can be confined, found by trying it; or why there is none.
std::expected<std::filesystem::path, std::string> find_cgroup_for_runs();

// These two throw std::system_error.
void make_device_cgroup(const std::filesystem::path& cgroup, const std::vector<int>& denied_minors);
void enter_cgroup(const std::filesystem::path& cgroup);

// Kills its members, and removes it if it has none left. True once it is gone, as for an empty path.
bool clear_cgroup(const std::filesystem::path& cgroup);

}  // namespace bursar
