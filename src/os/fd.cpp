#include "os/fd.hpp"

#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "os/error.hpp"

namespace bursar {
namespace {

// `read_more(buffer, size, bytes so far)` is read(2) or its like.
template <typename Read>
std::string read_until_end(std::size_t limit, Read read_more) {
  std::string bytes;
  std::array<char, 16384> buffer{};
  while (bytes.size() < limit) {
    const std::size_t wanted = std::min(buffer.size(), limit - bytes.size());
    const ssize_t got = or_throw(uninterrupted([&] { return read_more(buffer.data(), wanted, bytes.size()); }), "read");
    if (got == 0) break;
    bytes.append(buffer.data(), static_cast<std::size_t>(got));
  }
  return bytes;
}

}  // namespace

void Fd::reset(int number) noexcept {
  if (number_ >= 0) ::close(number_);
  number_ = number;
}

Pipe make_pipe() {
  std::array<int, 2> ends{};
  or_throw(::pipe2(ends.data(), O_CLOEXEC), "pipe");
  return {.reading = Fd{ends[0]}, .writing = Fd{ends[1]}};
}

Fd open_file(const std::filesystem::path& path, int flags, mode_t mode) {
  return Fd{or_throw(uninterrupted([&] { return ::open(path.c_str(), flags | O_CLOEXEC, mode); }), path.native())};
}

void set_nonblocking(int fd) { or_throw(::fcntl(fd, F_SETFL, ::fcntl(fd, F_GETFL) | O_NONBLOCK), "fcntl"); }

Fd memory_file(std::string_view bytes) {
  Fd file{or_throw(::memfd_create("bursar", MFD_CLOEXEC), "memfd_create")};
  write_all(file.get(), bytes);
  or_throw(::lseek(file.get(), 0, SEEK_SET), "lseek");
  return file;
}

std::string read_all(int fd, std::size_t limit) {
  return read_until_end(limit, [fd](char* buffer, std::size_t size, std::size_t) { return ::read(fd, buffer, size); });
}

std::string read_at(int fd, std::uint64_t offset, std::size_t limit) {
  return read_until_end(limit, [&](char* buffer, std::size_t size, std::size_t done) {
    return ::pread(fd, buffer, size, static_cast<off_t>(offset + done));
  });
}

void write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = or_throw(uninterrupted([&] { return ::write(fd, bytes.data(), bytes.size()); }), "write");
    bytes.remove_prefix(static_cast<std::size_t>(written));
  }
}

Wakeup::Wakeup() : fd_{or_throw(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "eventfd")} {}

void Wakeup::signal() const noexcept { ::eventfd_write(fd_.get(), 1); }

void Wakeup::clear() const noexcept {
  eventfd_t count = 0;
  ::eventfd_read(fd_.get(), &count);
}

}  // namespace bursar
