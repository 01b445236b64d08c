#include "cli/client/tls.hpp"

#include <fmt/format.h>
#include <openssl/ssl.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>

#include "cli/client/connection.hpp"
#include "formats/input_error.hpp"
#include "os/shared_library.hpp"

namespace bursar {
namespace {

#define BURSAR_OPENSSL(function) BURSAR_LIBRARY_FUNCTION("libssl.so." OPENSSL_MSTR(OPENSSL_SHLIB_VERSION), function)

SSL* new_verifying_session(const std::string& ca_file) {
  const std::unique_ptr<SSL_CTX, void (*)(SSL_CTX*)> context{
      BURSAR_OPENSSL(SSL_CTX_new)(BURSAR_OPENSSL(TLS_client_method)()), BURSAR_OPENSSL(SSL_CTX_free)};
  if (!context) throw std::runtime_error("OpenSSL could not start");
  if (ca_file.empty()) {
    BURSAR_OPENSSL(SSL_CTX_set_default_verify_paths)(context.get());
  } else if (BURSAR_OPENSSL(SSL_CTX_load_verify_file)(context.get(), ca_file.c_str()) != 1) {
    throw InputError(fmt::format("cannot read certificates from {}: name a PEM file", ca_file));
  }
  BURSAR_OPENSSL(SSL_CTX_set_verify)(context.get(), SSL_VERIFY_PEER, nullptr);
  BURSAR_OPENSSL(SSL_CTX_set_options)(context.get(), SSL_OP_IGNORE_UNEXPECTED_EOF);  // HTTP has its own lengths.
  BURSAR_OPENSSL(SSL_CTX_ctrl)(context.get(), SSL_CTRL_SET_MIN_PROTO_VERSION, TLS1_2_VERSION, nullptr);
  return BURSAR_OPENSSL(SSL_new)(context.get());
}

void check_fingerprint(const SSL* session, const Endpoint& endpoint) {
  const X509* certificate = BURSAR_OPENSSL(SSL_get0_peer_certificate)(session);
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  const bool matches =
      certificate != nullptr &&
      BURSAR_OPENSSL(X509_digest)(certificate, BURSAR_OPENSSL(EVP_sha256)(), digest.data(), nullptr) == 1 &&
      fmt::format("{:02x}", fmt::join(digest, "")) == endpoint.fingerprint;
  if (matches) return;
  throw InputError(
      fmt::format("the certificate of {} does not have the fingerprint expected, so nothing was sent: join with a new "
                  "line from `sudo bursar cluster token` on the first machine",
                  endpoint.address));
}

}  // namespace

TlsSession::TlsSession(int socket, const Endpoint& endpoint)
    : session_{new_verifying_session(endpoint.ca_file), BURSAR_OPENSSL(SSL_free)} {
  (void)std::signal(SIGPIPE, SIG_IGN);  // OpenSSL writes without MSG_NOSIGNAL.
  SSL* const session = session_.get();
  std::string host = endpoint.host;
  if (session == nullptr || BURSAR_OPENSSL(SSL_set1_host)(session, host.c_str()) != 1) {
    throw std::runtime_error("OpenSSL could not start");
  }
  BURSAR_OPENSSL(SSL_ctrl)(session, SSL_CTRL_SET_TLSEXT_HOSTNAME, TLSEXT_NAMETYPE_host_name, host.data());
  BURSAR_OPENSSL(SSL_set_fd)(session, socket);
  const bool pinned = !endpoint.fingerprint.empty();
  if (pinned) BURSAR_OPENSSL(SSL_set_verify)(session, SSL_VERIFY_NONE, nullptr);
  if (BURSAR_OPENSSL(SSL_connect)(session) == 1) {
    if (pinned) check_fingerprint(session, endpoint);
    return;
  }

  if (const auto verdict = BURSAR_OPENSSL(SSL_get_verify_result)(session); verdict != X509_V_OK && !pinned) {
    throw InputError(
        fmt::format("the certificate of {} is not trusted ({}): check the address, or name its authority "
                    "with --ca-file",
                    endpoint.address, BURSAR_OPENSSL(X509_verify_cert_error_string)(verdict)));
  }
  throw Unreachable(fmt::format("{} did not answer in TLS: check that it serves https", endpoint.address));
}

ssize_t TlsSession::read(std::span<char> bytes) {
  return outcome(BURSAR_OPENSSL(SSL_read)(session_.get(), bytes.data(), static_cast<int>(bytes.size())));
}

ssize_t TlsSession::write(std::string_view bytes) {
  const auto count = static_cast<int>(std::min<std::size_t>(bytes.size(), SSL3_RT_MAX_PLAIN_LENGTH));
  const ssize_t sent = outcome(BURSAR_OPENSSL(SSL_write)(session_.get(), bytes.data(), count));
  if (sent == 0) errno = EPIPE;
  return sent == 0 ? -1 : sent;
}

ssize_t TlsSession::outcome(int result) const {
  if (result > 0) return result;
  const int system_error = errno;
  const int error = BURSAR_OPENSSL(SSL_get_error)(session_.get(), result);
  if (error == SSL_ERROR_ZERO_RETURN) return 0;
  errno = error == SSL_ERROR_SSL ? EPROTO : system_error;
  return -1;
}

}  // namespace bursar
