#pragma once

#include <chrono>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

#include "cli/client/endpoint.hpp"
#include "os/fd.hpp"

namespace bursar {

// The server could not be reached. Trying again may work.
class Unreachable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The connection broke, so the server may have acted on the request.
class ConnectionLost : public Unreachable {
 public:
  using Unreachable::Unreachable;
};

class TlsSession;

// A blocking stream of bytes to the server: a Unix socket, TCP, or TLS over TCP.
class Connection {
 public:
  explicit Connection(const Endpoint& endpoint);
  Connection(Connection&& other) noexcept;
  Connection& operator=(Connection&& other) noexcept;
  ~Connection();

  void write(std::string_view bytes);
  std::string read(std::size_t most = std::size_t{1} << 16);  // Waits for at least one byte; empty at the end.
  std::string read_line();                                    // Without its CRLF.
  void set_timeout(std::chrono::seconds timeout);             // For each read and write; zero for none.

  // To wait on it among others: poll descriptor() only while nothing is buffered.
  [[nodiscard]] int descriptor() const { return socket_.get(); }
  [[nodiscard]] bool has_buffered() const;

  [[noreturn]] void fail(std::string_view cause) const;

 private:
  bool receive();

  std::string address_;
  Fd socket_;
  std::unique_ptr<TlsSession> tls_;
  std::string buffer_;
};

}  // namespace bursar
