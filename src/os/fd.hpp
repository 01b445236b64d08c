#pragma once

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <limits>
#include <string>
#include <string_view>
#include <utility>

namespace bursar {

// Owns a file descriptor. The functions here open theirs close-on-exec, and throw std::system_error.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int number) : number_{number} {}
  Fd(Fd&& other) noexcept : number_{other.release()} {}
  Fd& operator=(Fd&& other) noexcept {
    reset(other.release());
    return *this;
  }
  Fd(const Fd&) = delete;
  Fd& operator=(const Fd&) = delete;
  ~Fd() { reset(); }

  [[nodiscard]] int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }
  int release() { return std::exchange(number_, -1); }
  void reset(int number = -1) noexcept;

 private:
  int number_ = -1;
};

struct Pipe {
  Fd reading;
  Fd writing;
};

Pipe make_pipe();
Fd open_file(const std::filesystem::path& path, int flags, mode_t mode = 0600);
void set_nonblocking(int fd);

// A file with no name that holds `bytes`, open at its start.
Fd memory_file(std::string_view bytes);

// Reads to the end of the file, or `limit` bytes.
std::string read_all(int fd, std::size_t limit = std::numeric_limits<std::size_t>::max());
std::string read_at(int fd, std::uint64_t offset, std::size_t limit);
void write_all(int fd, std::string_view bytes);

// Wakes a thread that polls it.
class Wakeup {
 public:
  Wakeup();
  [[nodiscard]] int fd() const { return fd_.get(); }
  void signal() const noexcept;
  void clear() const noexcept;

 private:
  Fd fd_;
};

}  // namespace bursar
