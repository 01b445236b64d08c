#include "engine/local/run/run_socket.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <string>

#include "os/error.hpp"

namespace bursar {
namespace {

Fd unix_socket(int type) { return Fd{or_throw(::socket(AF_UNIX, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "socket")}; }

// Calls bind or connect. An address holds only 108 bytes, so it names the folder by a descriptor.
int with_address(int (*call)(int, const sockaddr*, socklen_t), const Fd& socket, const std::filesystem::path& path) {
  const Fd folder = open_file(path.parent_path(), O_PATH | O_DIRECTORY);
  const std::string short_path = "/proc/self/fd/" + std::to_string(folder.get()) + '/' + path.filename().native();
  sockaddr_un address{.sun_family = AF_UNIX};
  short_path.copy(&address.sun_path[0], sizeof address.sun_path - 1);
  return call(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 ? 0 : errno;
}

}  // namespace

Fd listen_at(const std::filesystem::path& path, int type) {
  Fd socket = unix_socket(type);
  ::unlink(path.c_str());
  if (const int failure = with_address(::bind, socket, path)) throw_errno(path.native(), failure);
  or_throw(::listen(socket.get(), SOMAXCONN), "listen");
  return socket;
}

Fd connect_to(const std::filesystem::path& path, int type) {
  Fd socket = unix_socket(type);
  const int failure = with_address(::connect, socket, path);
  if (failure == ENOENT || failure == ECONNREFUSED) return {};
  if (failure != 0) throw_errno(path.native(), failure);
  return socket;
}

Fd accept_from(const Fd& listener) {
  return Fd{::accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK)};
}

}  // namespace bursar
