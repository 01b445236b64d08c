#pragma once

// This machine's files, packages and services, as root. What changes something throws if it fails.

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace bursar::setup {

struct File {
  std::filesystem::path path;
  std::string content;
  mode_t mode = 0644;
  std::string owner = "root";
};

std::optional<std::string> content_of(const std::filesystem::path& path);  // Empty if there is no such file.
bool is_marked(const std::filesystem::path& path);                         // It begins with kMark.
void write_file(const File& file);                                         // Whole and durably, or not at all.
void make_folders(const std::filesystem::path& folder);                    // Open to all, whatever the umask.

void run_or_throw(std::vector<std::string> command);
void scontrol(std::vector<std::string> words);  // On the first machine.

std::string package_version(const std::string& package);  // Empty unless it is installed.
std::string slurm_release();                              // Such as "22.05", or empty.
std::string slurm_release_on_offer();                     // What apt would install; empty if it does not know.
void install_packages(const std::vector<std::string>& packages);

bool has_unit(const std::string& unit);
bool is_active(const std::string& unit);
bool is_enabled(const std::string& unit);

std::string host_name();  // Without its domain, as slurmd names its node.

}  // namespace bursar::setup
