#include "net/web_client.hpp"

#include <algorithm>
#include <array>
#include <exception>
#include <new>
#include <stdexcept>
#include <utility>

#include "net/libcurl.hpp"

namespace bursar {

template <const auto& Release>
struct CurlDeleter {
  void operator()(auto* handle) const { Release(handle); }
};

template <typename Handle, const auto& Release>
using CurlOwned = std::unique_ptr<Handle, CurlDeleter<Release>>;

namespace {

constexpr long kConnectSeconds = 10;
constexpr long kKeepAliveSeconds = 15;  // So that a silent stream notices a peer that has vanished.
constexpr int kPollMilliseconds = 1000;

// What one exchange has received so far.
struct Exchange {
  CURL* easy;
  const WebRequest& request;
  WebReply reply;
  bool declined = false;
  bool too_large = false;
  std::exception_ptr thrown;
  std::array<char, CURL_ERROR_SIZE> error{};

  void read_status() {
    long status = 0;
    curl_easy_getinfo(easy, CURLINFO_RESPONSE_CODE, &status);
    reply.status = static_cast<int>(status);
  }

  bool take(std::string_view bytes) {
    read_status();
    if (request.on_data && reply.ok()) {
      declined = !request.on_data(bytes);
      return !declined;
    }
    too_large = reply.body.size() + bytes.size() > request.max_reply_bytes;
    if (!too_large) reply.body += bytes;
    return !too_large;
  }
};

std::size_t receive(char* bytes, std::size_t /*one*/, std::size_t size, void* context) {
  auto& exchange = *static_cast<Exchange*>(context);
  try {
    return exchange.take({bytes, size}) ? size : 0;
  } catch (...) {  // It must not unwind through libcurl.
    exchange.thrown = std::current_exception();
    return 0;
  }
}

void set_pem(CURL* easy, CURLoption option, std::string& pem) {
  if (pem.empty()) return;
  curl_blob blob{.data = pem.data(), .len = pem.size(), .flags = CURL_BLOB_NOCOPY};
  curl_easy_setopt(easy, option, &blob);
}

void set_connection(CURL* easy, TlsTrust& trust) {
  curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(easy, CURLOPT_USERAGENT, "bursar");
  curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
  curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
  curl_easy_setopt(easy, CURLOPT_TCP_KEEPIDLE, kKeepAliveSeconds);
  curl_easy_setopt(easy, CURLOPT_TCP_KEEPINTVL, kKeepAliveSeconds);
  // With one request at a time HTTP/2 gains nothing, and an abandoned stream would leave its connection in doubt.
  curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, CURL_HTTP_VERSION_1_1);
  if (!trust.authority.empty()) {
    curl_easy_setopt(easy, CURLOPT_CAINFO, nullptr);
    curl_easy_setopt(easy, CURLOPT_CAPATH, nullptr);
  }
  set_pem(easy, CURLOPT_CAINFO_BLOB, trust.authority);
  set_pem(easy, CURLOPT_SSLCERT_BLOB, trust.certificate);
  set_pem(easy, CURLOPT_SSLKEY_BLOB, trust.key);
}

void set_exchange(Exchange& exchange, curl_slist* headers) {
  CURL* easy = exchange.easy;
  const WebRequest& request = exchange.request;
  curl_easy_setopt(easy, CURLOPT_URL, request.url.c_str());
  if (!request.proxy.empty()) curl_easy_setopt(easy, CURLOPT_PROXY, request.proxy.c_str());
  curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, request.method.c_str());
  curl_easy_setopt(easy, CURLOPT_HTTPHEADER, headers);
  curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, static_cast<long>(request.timeout.count()));
  curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, exchange.error.data());
  curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, &receive);
  curl_easy_setopt(easy, CURLOPT_WRITEDATA, &exchange);
  if (!request.body.empty() || request.method == "POST") {
    curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
    curl_easy_setopt(easy, CURLOPT_POSTFIELDS, request.body.data());
  }
}

// libcurl verifies the URL's host, so that becomes the name, and the connection is sent on to the real host.
CurlOwned<curl_slist, curl_slist_free_all> set_server_name(CURL* easy, const WebRequest& request) {
  const CurlOwned<CURLU, curl_url_cleanup> url{curl_url()};
  const auto part = [&](CURLUPart which) {
    char* text = nullptr;
    curl_url_get(url.get(), which, &text, 0);
    const CurlOwned<char, curl_free> owned{text};
    return std::string{text != nullptr ? text : ""};
  };
  curl_url_set(url.get(), CURLUPART_URL, request.url.c_str(), 0);
  CurlOwned<curl_slist, curl_slist_free_all> route{
      curl_slist_append(nullptr, ("::" + part(CURLUPART_HOST) + ":").c_str())};
  curl_url_set(url.get(), CURLUPART_HOST, request.server_name.c_str(), 0);
  curl_easy_setopt(easy, CURLOPT_URL, part(CURLUPART_URL).c_str());
  curl_easy_setopt(easy, CURLOPT_CONNECT_TO, route.get());
  return route;
}

// Unlike curl_easy_perform, this can be woken the moment that a stop is asked for.
CURLcode perform(CURLM* multi, CURL* easy, const std::stop_token& stop) {
  const std::stop_callback wake{stop, [multi] { curl_multi_wakeup(multi); }};
  curl_multi_add_handle(multi, easy);
  int running = 0;
  while (!stop.stop_requested() && curl_multi_perform(multi, &running) == CURLM_OK && running > 0) {
    curl_multi_poll(multi, nullptr, 0, kPollMilliseconds, nullptr);
  }
  int queued = 0;
  const CURLMsg* done = curl_multi_info_read(multi, &queued);
  const CURLcode result = done != nullptr ? done->data.result : CURLE_ABORTED_BY_CALLBACK;
  curl_multi_remove_handle(multi, easy);
  return result;
}

std::expected<WebReply, std::string> outcome(Exchange& exchange, CURLcode result) {
  if (exchange.thrown) std::rethrow_exception(exchange.thrown);
  if (exchange.too_large) {
    return std::unexpected("the reply is over " + std::to_string(exchange.request.max_reply_bytes) + " bytes");
  }
  if (result == CURLE_ABORTED_BY_CALLBACK) return std::unexpected("the request was cancelled");
  if (result != CURLE_OK && !exchange.declined) {
    return std::unexpected(exchange.error.front() != '\0' ? exchange.error.data() : curl_easy_strerror(result));
  }
  exchange.read_status();
  curl_off_t seconds = 0;
  curl_easy_getinfo(exchange.easy, CURLINFO_RETRY_AFTER, &seconds);
  if (seconds > 0) exchange.reply.retry_after = std::chrono::seconds{seconds};
  char* local = nullptr;
  curl_easy_getinfo(exchange.easy, CURLINFO_LOCAL_IP, &local);
  if (local != nullptr) exchange.reply.local_address = local;
  return std::move(exchange.reply);
}

void start_libcurl() {
  static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  if (started != CURLE_OK) throw std::bad_alloc{};
}

bool breaks_line(const std::string& text) { return text.find_first_of("\r\n") != std::string::npos; }

}  // namespace

struct WebClient::Session {
  CurlOwned<CURLM, curl_multi_cleanup> multi{curl_multi_init()};
  CurlOwned<CURL, curl_easy_cleanup> easy{curl_easy_init()};
};

WebClient::WebClient(TlsTrust trust) : trust_{std::move(trust)} {}
WebClient::WebClient(WebClient&& other) noexcept = default;
WebClient& WebClient::operator=(WebClient&& other) noexcept = default;
WebClient::~WebClient() = default;

std::expected<WebReply, std::string> WebClient::send(const WebRequest& request) {
  if (std::ranges::any_of(request.headers, breaks_line)) return std::unexpected("a header contains a line break");
  try {
    start_libcurl();
  } catch (const std::runtime_error& missing) {
    return std::unexpected(missing.what());
  }
  if (!session_) session_ = std::make_unique<Session>();
  if (!session_->multi || !session_->easy) throw std::bad_alloc{};
  const CurlOwned<curl_slist, curl_slist_free_all> headers{curl_slist_append(nullptr, "Expect:")};
  for (const std::string& header : request.headers) curl_slist_append(headers.get(), header.c_str());

  CURL* easy = session_->easy.get();
  Exchange exchange{.easy = easy, .request = request};
  set_connection(easy, trust_);
  set_exchange(exchange, headers.get());
  const auto route = request.server_name.empty() ? nullptr : set_server_name(easy, request);
  const CURLcode result = perform(session_->multi.get(), easy, request.stop);
  // The options point into this frame, so they go with it. Open connections stay.
  const CurlOwned<CURL, curl_easy_reset> options{easy};
  return outcome(exchange, result);
}

struct WebConnection::Handles {
  TlsTrust trust;
  CurlOwned<curl_slist, curl_slist_free_all> route;
  CurlOwned<CURL, curl_easy_cleanup> easy{curl_easy_init()};
};

WebConnection::WebConnection(TlsTrust trust, const WebRequest& request) {
  start_libcurl();
  handles_ = std::make_unique<Handles>(Handles{.trust = std::move(trust)});
  CURL* easy = handles_->easy.get();
  set_connection(easy, handles_->trust);
  curl_easy_setopt(easy, CURLOPT_URL, request.url.c_str());
  if (!request.proxy.empty()) curl_easy_setopt(easy, CURLOPT_PROXY, request.proxy.c_str());
  if (!request.server_name.empty()) handles_->route = set_server_name(easy, request);
  curl_easy_setopt(easy, CURLOPT_HTTPPROXYTUNNEL, 1L);
  curl_easy_setopt(easy, CURLOPT_CONNECT_ONLY, 1L);
  if (const CURLcode result = curl_easy_perform(easy); result != CURLE_OK) {
    throw std::runtime_error{curl_easy_strerror(result)};
  }
}

WebConnection::~WebConnection() = default;

int WebConnection::descriptor() const {
  curl_socket_t socket = CURL_SOCKET_BAD;
  curl_easy_getinfo(handles_->easy.get(), CURLINFO_ACTIVESOCKET, &socket);
  return socket;
}

bool WebConnection::send(std::string& pending) {
  if (pending.empty()) return true;
  std::size_t sent = 0;
  const CURLcode result = curl_easy_send(handles_->easy.get(), pending.data(), pending.size(), &sent);
  pending.erase(0, sent);
  return result == CURLE_OK || result == CURLE_AGAIN;
}

bool WebConnection::receive(std::string& into) {
  std::array<char, 32768> buffer{};
  std::size_t got = 0;
  const CURLcode result = curl_easy_recv(handles_->easy.get(), buffer.data(), buffer.size(), &got);
  into.append(buffer.data(), got);
  return got > 0 || result == CURLE_AGAIN;
}

std::string url_escape(std::string_view text) {
  if (text.empty()) return {};  // libcurl takes a length of zero to mean "find the terminator".
  const CurlOwned<char, curl_free> escaped{curl_easy_escape(nullptr, text.data(), static_cast<int>(text.size()))};
  if (!escaped) throw std::bad_alloc{};
  return escaped.get();
}

}  // namespace bursar
