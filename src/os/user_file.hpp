#pragma once

#include <cstdint>
#include <expected>
#include <filesystem>
#include <string>
#include <system_error>

#include "os/fd.hpp"
#include "os/user.hpp"

namespace bursar {

// Opens a regular file for reading with only these rights, so that a link planted by a user gains them nothing.
// Anything else (a pipe, a device, a file of /proc) is refused with std::errc::invalid_argument.
std::expected<Fd, std::error_code> open_as(const Credentials& reader, const std::filesystem::path& path);

}  // namespace bursar
