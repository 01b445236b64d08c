#include "engine/local/supervisor/requeue_socket.hpp"

#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cstring>

#include "os/error.hpp"

namespace bursar {

RequeueSocket::RequeueSocket(uid_t owner)
    : owner_{owner}, socket_{or_throw(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "socket")} {
  const int on = 1;
  or_throw(::setsockopt(fd(), SOL_SOCKET, SO_PASSCRED, &on, sizeof on), "SO_PASSCRED");
  const sockaddr_un unnamed{.sun_family = AF_UNIX};  // The kernel then picks a name.
  or_throw(::bind(fd(), reinterpret_cast<const sockaddr*>(&unnamed), sizeof unnamed.sun_family), "bind");
}

std::string RequeueSocket::name() const {
  sockaddr_un address{};
  socklen_t size = sizeof address;
  or_throw(::getsockname(fd(), reinterpret_cast<sockaddr*>(&address), &size), "getsockname");
  return &address.sun_path[1];
}

bool RequeueSocket::asked() const {
  constexpr int kMostAtOnce = 100;  // Anyone can send here, and must not keep the supervisor from its other work.
  bool asked = false;
  for (int count = 0; count < kMostAtOnce; ++count) {
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(ucred))> control{};
    msghdr message{.msg_control = control.data(), .msg_controllen = control.size()};
    if (::recvmsg(fd(), &message, 0) < 0) break;
    const cmsghdr* header = CMSG_FIRSTHDR(&message);
    if (header == nullptr || header->cmsg_type != SCM_CREDENTIALS) continue;
    ucred sender{};
    std::memcpy(&sender, CMSG_DATA(header), sizeof sender);
    asked = asked || sender.uid == owner_;
  }
  return asked;
}

}  // namespace bursar
