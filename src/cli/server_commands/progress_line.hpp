#pragma once

#include <fmt/format.h>
#include <unistd.h>

#include <chrono>
#include <string_view>

namespace bursar {

// One line on standard error that is written over as work goes on. It shows only on a terminal.
class ProgressLine {
 public:
  void show(std::string_view text) {
    const auto now = std::chrono::steady_clock::now();
    if (!on_terminal_ || now < next_) return;
    fmt::print(stderr, "\r\033[K{}", text);
    next_ = now + std::chrono::milliseconds{100};
  }

  void clear() const {
    if (on_terminal_) fmt::print(stderr, "\r\033[K");
  }

 private:
  bool on_terminal_ = isatty(STDERR_FILENO) == 1;
  std::chrono::steady_clock::time_point next_;
};

}  // namespace bursar
