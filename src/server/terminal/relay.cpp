#include "server/terminal/relay.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <string>

namespace bursar {

struct TerminalRelay::Link {
  static constexpr std::size_t kMostTypedAhead = std::size_t{4} << 20U;

  Fd terminal;
  std::shared_ptr<Stream> client;
  std::atomic<bool> client_behind = false;
  std::mutex mutex;
  std::string typed;

  void type(std::string_view bytes) {
    const std::scoped_lock lock{mutex};
    if (typed.size() < kMostTypedAhead) {
      typed += bytes;
    } else {
      client->close();
    }
  }

  pollfd interest() {
    const std::scoped_lock lock{mutex};
    const auto events = static_cast<short>((client_behind ? 0 : POLLIN) | (typed.empty() ? 0 : POLLOUT));
    return {.fd = events == 0 ? -1 : terminal.get(), .events = events};
  }

  void pass_input() {
    const std::scoped_lock lock{mutex};
    if (typed.empty()) return;
    const ssize_t sent = ::send(terminal.get(), typed.data(), typed.size(), MSG_NOSIGNAL);
    if (sent >= 0 || errno != EAGAIN) typed.erase(0, sent >= 0 ? static_cast<std::size_t>(sent) : typed.size());
  }

  void pass_output() {
    if (client_behind) return;
    std::array<char, 16384> buffer{};
    const ssize_t got = ::recv(terminal.get(), buffer.data(), buffer.size(), 0);
    if (got < 0 && errno == EAGAIN) return;
    client_behind = true;  // Before the write, or the news that it has drained could come first.
    if (got <= 0) {
      terminal.reset();
      client->close();
    } else if (client->write({buffer.data(), static_cast<std::size_t>(got)})) {
      client_behind = false;
    }
  }
};

void TerminalRelay::join(Fd terminal, std::shared_ptr<Stream> client) {
  const auto link = std::make_shared<Link>();
  link->terminal = std::move(terminal);
  link->client = std::move(client);
  link->client->on_input([link, wakeup = wakeup_](std::string_view bytes) {
    link->type(bytes);
    wakeup->signal();
  });
  link->client->on_drained([link, wakeup = wakeup_] {
    if (link->client_behind.exchange(false)) wakeup->signal();
  });
  link->client->on_closed([wakeup = wakeup_] { wakeup->signal(); });

  const std::scoped_lock lock{mutex_};
  if (stopped_) return;
  links_.push_back(link);
  if (!thread_.joinable()) thread_ = std::jthread{[this](const std::stop_token& stop) { run(stop); }};
  wakeup_->signal();
}

void TerminalRelay::stop() {
  {
    const std::scoped_lock lock{mutex_};
    stopped_ = true;
    links_.clear();
  }
  thread_ = {};
}

std::vector<std::shared_ptr<TerminalRelay::Link>> TerminalRelay::open_links() {
  const std::scoped_lock lock{mutex_};
  std::erase_if(links_, [](const auto& link) {
    const bool closed = link->client->closed();
    if (closed) link->pass_input();  // The last keys before a detach.
    return closed;
  });
  return links_;
}

void TerminalRelay::run(const std::stop_token& stop) {
  const std::stop_callback on_stop{stop, [this] { wakeup_->signal(); }};
  for (wakeup_->clear(); !stop.stop_requested(); wakeup_->clear()) {
    const std::vector<std::shared_ptr<Link>> links = open_links();
    std::vector<pollfd> watched;
    watched.reserve(links.size() + 1);
    for (const auto& link : links) watched.push_back(link->interest());
    watched.push_back({.fd = wakeup_->fd(), .events = POLLIN});
    ::poll(watched.data(), watched.size(), -1);
    for (std::size_t index = 0; index < links.size(); ++index) {
      if (watched[index].revents == 0) continue;
      links[index]->pass_input();
      links[index]->pass_output();
    }
  }
}

}  // namespace bursar
