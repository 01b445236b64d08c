#pragma once

// What is done to people's folders. It is done by programs that run as their owner, so a link planted in one gains
// nobody anything. All of these block.

#include <cstdint>
#include <map>
#include <span>
#include <stop_token>
#include <string>

#include "os/user.hpp"

namespace bursar {

// The bytes that each takes on its disk, for those that exist. Throws Denied if they cannot be counted.
std::map<std::string, std::int64_t> folder_sizes(const Credentials& owner, std::span<const std::string> folders,
                                                 const std::stop_token& stop);

// Returns why not, if any of them stays.
std::string remove_folders(const Credentials& owner, std::span<const std::string> folders, const std::stop_token& stop);
void remove_empty_folders(const Credentials& owner, std::span<const std::string> folders, const std::stop_token& stop);

}  // namespace bursar
