#include "engine/local/supervisor/terminal_host.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>

#include "engine/local/run/run_socket.hpp"

namespace bursar {
namespace {

constexpr std::size_t kScrollback = std::size_t{256} << 10U;
constexpr std::size_t kMostUnsent = std::size_t{4} << 20U;  // A client that falls further behind skips ahead.
constexpr std::size_t kMostKeys = 65536;
constexpr std::size_t kMostClients = 16;

// Cuts in halves, so that the cost is spread over many calls.
void keep_last(std::string& bytes, std::size_t count) {
  if (bytes.size() > 2 * count) bytes.erase(0, bytes.size() - count);
}

void write_some(const Fd& fd, std::string& pending) {
  if (pending.empty()) return;
  const ssize_t written = ::write(fd.get(), pending.data(), pending.size());
  if (written > 0) pending.erase(0, static_cast<std::size_t>(written));
  if (written < 0 && errno != EAGAIN) pending.clear();
}

// Returns false once the other side has gone.
bool read_some(const Fd& fd, std::string& into) {
  std::array<char, 16384> buffer{};
  const ssize_t got = ::read(fd.get(), buffer.data(), buffer.size());
  if (got > 0) into.append(buffer.data(), static_cast<std::size_t>(got));
  return got > 0 || (got < 0 && errno == EAGAIN);
}

pollfd interest(const Fd& fd, bool reading, bool writing) {
  return {fd.get(), static_cast<short>((reading ? POLLIN : 0) | (writing ? POLLOUT : 0)), 0};
}

}  // namespace

TerminalHost::TerminalHost(Fd master, Fd listener, const JobLog& earlier_runs, std::filesystem::path folder_file)
    : master_{std::move(master)},
      listener_{std::move(listener)},
      scrollback_{earlier_runs.last(kScrollback)},
      run_start_{earlier_runs.size()},
      folder_file_{std::move(folder_file)} {
  set_nonblocking(master_.get());
}

void TerminalHost::watch(std::vector<pollfd>& watched) const {
  watched.push_back(interest(listener_, true, false));
  if (!hung_up_) watched.push_back(interest(master_, true, !keys_.empty()));
  for (const Client& client : clients_) {
    const bool reading = keys_.size() < kMostKeys;
    const bool writing = !client.unsent.empty();
    if (reading || writing) watched.push_back(interest(client.socket, reading, writing));
  }
}

std::string TerminalHost::read_output() {
  std::string bytes;
  if (!hung_up_) hung_up_ = !read_some(master_, bytes);
  return bytes;
}

void TerminalHost::show(std::string_view bytes) {
  scrollback_ += bytes;
  end_ += bytes.size();
  keep_last(scrollback_, kScrollback);
  for (Client& client : clients_) {
    if (client.watching) client.unsent += bytes;
    keep_last(client.unsent, kMostUnsent / 2);
  }
}

void TerminalHost::serve_clients() {
  while (Fd socket = accept_from(listener_)) {
    if (clients_.size() == kMostClients) clients_.erase(clients_.begin());  // The oldest is likeliest to be dead.
    clients_.push_back({.socket = std::move(socket)});
  }
  for (Client& client : clients_) {
    if (keys_.size() < kMostKeys) receive(client);
    write_some(client.socket, client.unsent);
  }
  std::erase_if(clients_, [](const Client& client) { return !client.socket; });
  write_some(master_, keys_);
}

void TerminalHost::receive(Client& client) {
  if (!read_some(client.socket, client.received)) client.socket.reset();
  while (const std::optional<TerminalFrame> frame = take_frame(client.received)) obey(client, *frame);
}

void TerminalHost::obey(Client& client, const TerminalFrame& frame) {
  if (frame.kind == FrameKind::keys) {
    keys_ += frame.body;
  } else if (frame.kind == FrameKind::window && frame.body.size() == 4) {
    const winsize size{.ws_row = two_bytes_at(frame.body, 0), .ws_col = two_bytes_at(frame.body, 2)};
    ::ioctl(master_.get(), TIOCSWINSZ, &size);
  } else if (frame.kind == FrameKind::show_from && !client.watching) {
    start_output(client, frame.body);
  }
}

void TerminalHost::start_output(Client& client, std::string_view position) const {
  std::uint64_t from = 0;
  std::from_chars(position.begin(), position.end(), from);
  if (from > end_) from = run_start_;  // It saw more of an earlier run than the log had room for.
  const std::size_t count = std::min<std::uint64_t>(end_ - from, scrollback_.size());
  client.unsent = std::to_string(end_ - count) + '\n' + scrollback_.substr(scrollback_.size() - count);
  client.watching = true;
}

void TerminalHost::note_folder() {
  std::error_code gone;
  const auto folder =
      std::filesystem::read_symlink("/proc/" + std::to_string(::tcgetsid(master_.get())) + "/cwd", gone);
  if (gone || folder == folder_) return;
  folder_ = folder;
  write_or_drop(Fd{::open(folder_file_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600)}, folder_.native());
}

void TerminalHost::finish() {
  serve_clients();
  for (Client& client : clients_) {
    pollfd writable = interest(client.socket, false, true);
    while (!client.unsent.empty() && ::poll(&writable, 1, 200) > 0) write_some(client.socket, client.unsent);
  }
}

}  // namespace bursar
