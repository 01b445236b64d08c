#pragma once

#include <filesystem>

#include "os/fd.hpp"

namespace bursar {

// Unix sockets at paths of any length. They do not block. `type` is SOCK_STREAM or SOCK_SEQPACKET.

Fd listen_at(const std::filesystem::path& path, int type);   // Replaces a socket that was left there.
Fd connect_to(const std::filesystem::path& path, int type);  // Empty if nobody listens.
Fd accept_from(const Fd& listener);                          // Empty if nobody is waiting.

}  // namespace bursar
