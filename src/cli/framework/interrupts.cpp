#include "cli/framework/interrupts.hpp"

#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <array>

#include "os/error.hpp"

namespace bursar {

Interrupts::Interrupts() {
  sigset_t caught{};
  sigemptyset(&caught);
  sigaddset(&caught, SIGINT);
  sigaddset(&caught, SIGTERM);
  struct sigaction hang_up{};
  sigaction(SIGHUP, nullptr, &hang_up);
  if (hang_up.sa_handler != SIG_IGN) sigaddset(&caught, SIGHUP);  // Not under nohup.
  signals_.reset(or_throw(signalfd(-1, &caught, SFD_CLOEXEC | SFD_NONBLOCK), "cannot catch signals"));
  pthread_sigmask(SIG_BLOCK, &caught, &before_);
}

Interrupts::~Interrupts() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

std::optional<int> Interrupts::wait(std::chrono::milliseconds timeout, const std::stop_token& stop) const {
  const Wakeup stopped;
  const std::stop_callback wake{stop, [&stopped] { stopped.signal(); }};
  std::array<pollfd, 2> watched{{{.fd = signals_.get(), .events = POLLIN}, {.fd = stopped.fd(), .events = POLLIN}}};
  poll(watched.data(), watched.size(), static_cast<int>(timeout.count()));
  signalfd_siginfo signal{};
  if (read(signals_.get(), &signal, sizeof signal) <= 0) return std::nullopt;
  return static_cast<int>(signal.ssi_signo);
}

}  // namespace bursar
