#pragma once

#include <sys/types.h>

#include <memory>
#include <span>
#include <string_view>

#include "cli/client/endpoint.hpp"

struct ssl_st;

namespace bursar {

// TLS on a connected socket, with the server's certificate and name verified, or else its fingerprint. OpenSSL is
// loaded at the first use, since linking it would slow the start of every command.
class TlsSession {
 public:
  TlsSession(int socket, const Endpoint& endpoint);

  // As recv() and send(): -1 and errno on failure.
  ssize_t read(std::span<char> bytes);
  ssize_t write(std::string_view bytes);

 private:
  [[nodiscard]] ssize_t outcome(int result) const;

  std::unique_ptr<ssl_st, void (*)(ssl_st*)> session_;
};

}  // namespace bursar
