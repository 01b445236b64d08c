#pragma once

#include <chrono>
#include <cstddef>
#include <expected>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

namespace bursar {

// Certificates and keys are PEM text, not paths.
struct TlsTrust {
  std::string authority;  // Replaces the system's authorities; empty to use them.
  std::string certificate;
  std::string key;
};

struct WebRequest {
  std::string method = "GET";
  std::string url;                   // http or https only.
  std::vector<std::string> headers;  // "Name: value"
  std::string body;
  std::string proxy;        // A URL; empty for the environment's.
  std::string server_name;  // Asked for and verified in TLS, in place of the URL's host.
  std::chrono::milliseconds timeout = std::chrono::seconds{30};  // For the whole exchange; zero for none.
  std::size_t max_reply_bytes = std::size_t{64} << 20;
  std::stop_token stop;  // Ends the exchange at once, from any thread.

  // If set, the body of a 2xx reply goes here as it arrives, and is not kept. Returning false ends the exchange, which
  // then counts as complete. An exception thrown here is rethrown by send().
  std::function<bool(std::string_view)> on_data;
};

struct WebReply {
  int status = 0;
  std::string body;
  std::optional<std::chrono::seconds> retry_after;
  std::string local_address;

  [[nodiscard]] bool ok() const { return status >= 200 && status < 300; }
};

// Sends one request at a time and keeps its connections open between them: give each thread its own.
// It always verifies TLS, and never follows a redirect.
class WebClient {
 public:
  explicit WebClient(TlsTrust trust = {});
  WebClient(WebClient&& other) noexcept;
  WebClient& operator=(WebClient&& other) noexcept;
  ~WebClient();

  // Any status is a reply. The error is one line that says why there was none.
  std::expected<WebReply, std::string> send(const WebRequest& request);

 private:
  struct Session;
  TlsTrust trust_;
  std::unique_ptr<Session> session_;  // From the first request on.
};

// A connection that is made as WebClient makes its own, for a protocol that libcurl does not speak. It never blocks.
class WebConnection {
 public:
  // Uses only the request's url, proxy and server_name. This does block. Throws std::runtime_error.
  WebConnection(TlsTrust trust, const WebRequest& request);
  WebConnection(const WebConnection&) = delete;
  WebConnection& operator=(const WebConnection&) = delete;
  ~WebConnection();

  [[nodiscard]] int descriptor() const;  // To poll, once `receive` has added nothing.
  // One removes what it could send, and the other appends what has come. False once the connection has gone.
  bool send(std::string& pending);
  bool receive(std::string& into);

 private:
  struct Handles;
  std::unique_ptr<Handles> handles_;
};

// Percent-encodes all but letters, digits and -._~, for one segment of a path or one value of a query.
std::string url_escape(std::string_view text);

}  // namespace bursar
