#include "engine/kubernetes/admission/certificate.hpp"

#include <openssl/evp.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <array>
#include <cstddef>
#include <memory>
#include <stdexcept>

namespace bursar::kube {
namespace {

constexpr long kDay = 24L * 3600;
constexpr long kLifetime = 3650 * kDay;  // Its key is only in memory, so it ends with the server in any case.

template <auto Release>
struct Deleter {
  void operator()(auto* handle) const { Release(handle); }
};

template <typename Handle, auto Release>
using Owned = std::unique_ptr<Handle, Deleter<Release>>;

void check(bool worked) {
  if (!worked) throw std::runtime_error{"OpenSSL could not make a certificate"};
}

std::string as_pem(const auto& write) {
  const Owned<BIO, BIO_free> memory{BIO_new(BIO_s_mem())};
  check(memory && write(memory.get()) == 1);
  std::string text(BIO_ctrl_pending(memory.get()), '\0');
  BIO_read(memory.get(), text.data(), static_cast<int>(text.size()));
  return text;
}

}  // namespace

Certificate make_certificate(const std::string& host) {
  const Owned<EVP_PKEY, EVP_PKEY_free> key{EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256")};
  const Owned<X509, X509_free> owned{X509_new()};
  const Owned<ASN1_OCTET_STRING, ASN1_OCTET_STRING_free> address{a2i_IPADDRESS(host.c_str())};
  const Owned<X509_EXTENSION, X509_EXTENSION_free> names{
      X509V3_EXT_conf_nid(nullptr, nullptr, NID_subject_alt_name, ((address ? "IP:" : "DNS:") + host).c_str())};
  check(key && owned && names);

  X509* certificate = owned.get();
  constexpr std::array<unsigned char, 7> kName{"bursar"};
  X509_NAME* subject = X509_get_subject_name(certificate);
  X509_gmtime_adj(X509_getm_notBefore(certificate), -kDay);
  X509_gmtime_adj(X509_getm_notAfter(certificate), kLifetime);
  check(X509_set_version(certificate, X509_VERSION_3) == 1 &&
        ASN1_INTEGER_set(X509_get_serialNumber(certificate), 1) == 1 &&
        X509_NAME_add_entry_by_txt(subject, "CN", MBSTRING_ASC, kName.data(), -1, -1, 0) == 1 &&
        X509_set_issuer_name(certificate, subject) == 1 && X509_set_pubkey(certificate, key.get()) == 1 &&
        X509_add_ext(certificate, names.get(), -1) == 1 && X509_sign(certificate, key.get(), EVP_sha256()) > 0);
  return {.certificate = as_pem([&](BIO* out) { return PEM_write_bio_X509(out, certificate); }),
          .key = as_pem([&](BIO* out) {
            return PEM_write_bio_PrivateKey(out, key.get(), nullptr, nullptr, 0, nullptr, nullptr);
          })};
}

}  // namespace bursar::kube
