#include "os/user_file.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>

#include "os/child.hpp"
#include "os/error.hpp"

namespace bursar {
namespace {

constexpr int kReadFlags = O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY;
constexpr int kOpenTimeoutMs = 30'000;

std::unexpected<std::error_code> file_error(int number) {
  return std::unexpected{std::error_code{number, std::generic_category()}};
}

// An errno, and beside it a descriptor if that is zero.
struct OpenReply {
  int failure = 0;
  iovec data{.iov_base = &failure, .iov_len = sizeof failure};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr message{.msg_iov = &data, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
};

[[noreturn]] void open_and_reply(const Credentials& reader, const char* path, int socket) {
  ::dup2(socket, 0);
  close_descriptors_from(1);  // Or /proc/self/fd would lead to the parent's files.
  const int file = become(reader) ? ::open(path, kReadFlags) : -1;
  OpenReply reply{.failure = file < 0 ? errno : 0};
  cmsghdr* header = CMSG_FIRSTHDR(&reply.message);
  header->cmsg_len = CMSG_LEN(sizeof file);
  header->cmsg_level = SOL_SOCKET;
  header->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(header), &file, sizeof file);
  if (file < 0) reply.message.msg_controllen = 0;
  ::_exit(::sendmsg(0, &reply.message, 0) < 0 ? 1 : 0);
}

std::expected<Fd, std::error_code> receive_file(int socket) {
  pollfd watched{socket, POLLIN, 0};
  if (uninterrupted([&] { return ::poll(&watched, 1, kOpenTimeoutMs); }) <= 0) return file_error(ETIMEDOUT);
  OpenReply reply;
  if (::recvmsg(socket, &reply.message, MSG_CMSG_CLOEXEC) <= 0) return file_error(EIO);
  const cmsghdr* header = CMSG_FIRSTHDR(&reply.message);
  if (header == nullptr) return file_error(reply.failure != 0 ? reply.failure : EMFILE);
  int file = -1;
  std::memcpy(&file, CMSG_DATA(header), sizeof file);
  return Fd{file};
}

std::expected<Fd, std::error_code> open_in_child(const Credentials& reader, const char* path) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return file_error(errno);
  const Fd own_end{ends[0]};
  Fd child_end{ends[1]};
  const pid_t child = ::fork();
  if (child < 0) return file_error(errno);
  if (child == 0) open_and_reply(reader, path, child_end.get());
  child_end.reset();
  auto file = receive_file(own_end.get());
  ::kill(child, SIGKILL);
  uninterrupted([child] { return ::waitpid(child, nullptr, 0); });
  return file;
}

std::expected<Fd, std::error_code> open_directly(const char* path) {
  Fd file{::open(path, kReadFlags)};
  if (!file) return file_error(errno);
  return file;
}

bool is_ordinary_file(int fd) {
  struct stat status{};
  struct statfs filesystem{};
  return ::fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && ::fstatfs(fd, &filesystem) == 0 &&
         filesystem.f_type != PROC_SUPER_MAGIC;
}

}  // namespace

std::expected<Fd, std::error_code> open_as(const Credentials& reader, const std::filesystem::path& path) {
  auto file = reader.uid == ::geteuid() ? open_directly(path.c_str()) : open_in_child(reader, path.c_str());
  if (file && !is_ordinary_file(file->get())) return file_error(EINVAL);
  return file;
}

}  // namespace bursar
