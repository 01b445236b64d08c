#pragma once

#include <chrono>
#include <csignal>
#include <optional>
#include <stop_token>

#include "os/fd.hpp"

namespace bursar {

// As a shell reports it.
constexpr int exit_code_after(int signal) { return 128 + signal; }

// While it lives, Ctrl-C, a kill and a hang-up wait to be asked for. Make it before starting any thread.
class Interrupts {
 public:
  Interrupts();
  Interrupts(const Interrupts&) = delete;
  Interrupts& operator=(const Interrupts&) = delete;
  ~Interrupts();

  // The signal, if one comes before the time is up or a stop is requested.
  [[nodiscard]] std::optional<int> wait(std::chrono::milliseconds timeout, const std::stop_token& stop = {}) const;

 private:
  sigset_t before_{};
  Fd signals_;
};

}  // namespace bursar
