#include "setup/certificate.hpp"

#include <fmt/format.h>
#include <openssl/bn.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <array>
#include <memory>
#include <stdexcept>

#include "formats/input_error.hpp"
#include "setup/network.hpp"

namespace bursar::setup {
namespace {

constexpr int kDaysValid = 20 * 365;
constexpr int kSerialBits = 127;

template <typename Object, typename Result>
auto owned(Object* object, Result (*release)(Object*)) {
  return std::unique_ptr<Object, Result (*)(Object*)>{object, release};
}

void expect(bool done) {
  if (!done) throw std::runtime_error{"OpenSSL could not make a certificate"};
}

void add_extension(X509* certificate, int id, const std::string& value) {
  const auto extension = owned(X509V3_EXT_conf_nid(nullptr, nullptr, id, value.c_str()), X509_EXTENSION_free);
  expect(extension && X509_add_ext(certificate, extension.get(), -1) == 1);
}

template <typename Write>
std::string pem_from(const Write& write) {
  const auto memory = owned(BIO_new(BIO_s_mem()), BIO_free);
  expect(memory && write(memory.get()) == 1);
  std::string text(BIO_ctrl_pending(memory.get()), '\0');
  BIO_read(memory.get(), text.data(), static_cast<int>(text.size()));
  return text;
}

}  // namespace

Certificate make_certificate(const std::string& name, const std::string& address) {
  const auto key = owned(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"), EVP_PKEY_free);
  const auto made = owned(X509_new(), X509_free);
  const auto serial = owned(BN_new(), BN_free);
  expect(key && made && serial && BN_rand(serial.get(), kSerialBits, BN_RAND_TOP_ANY, BN_RAND_BOTTOM_ANY) == 1);

  X509* certificate = made.get();
  X509_NAME* subject = X509_get_subject_name(certificate);
  const auto* common_name = reinterpret_cast<const unsigned char*>(name.c_str());
  expect(X509_set_version(certificate, X509_VERSION_3) == 1 && X509_set_pubkey(certificate, key.get()) == 1 &&
         BN_to_ASN1_INTEGER(serial.get(), X509_get_serialNumber(certificate)) != nullptr &&
         X509_time_adj_ex(X509_getm_notBefore(certificate), -1, 0, nullptr) != nullptr &&
         X509_time_adj_ex(X509_getm_notAfter(certificate), kDaysValid, 0, nullptr) != nullptr &&
         X509_NAME_add_entry_by_txt(subject, "CN", MBSTRING_ASC, common_name, -1, -1, 0) == 1 &&
         X509_set_issuer_name(certificate, subject) == 1);
  add_extension(certificate, NID_basic_constraints, "critical,CA:FALSE");
  add_extension(certificate, NID_ext_key_usage, "serverAuth");
  add_extension(certificate, NID_subject_alt_name,
                fmt::format("DNS:{},DNS:localhost,IP:127.0.0.1,{}:{}", name, is_ipv4(address) ? "IP" : "DNS", address));
  expect(X509_sign(certificate, key.get(), EVP_sha256()) > 0);

  return {.certificate = pem_from([&](BIO* out) { return PEM_write_bio_X509(out, certificate); }),
          .key = pem_from([&](BIO* out) {
            return PEM_write_bio_PrivateKey(out, key.get(), nullptr, nullptr, 0, nullptr, nullptr);
          })};
}

std::string fingerprint_of(const std::filesystem::path& file) {
  const auto input = owned(BIO_new_file(file.c_str(), "r"), BIO_free);
  const auto certificate =
      owned(input ? PEM_read_bio_X509(input.get(), nullptr, nullptr, nullptr) : nullptr, X509_free);
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  if (!certificate || X509_digest(certificate.get(), EVP_sha256(), digest.data(), nullptr) != 1) {
    throw InputError{fmt::format("cannot read a certificate from {}: check access.tls", file.string())};
  }
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

}  // namespace bursar::setup
