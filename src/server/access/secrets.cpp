#include "server/access/secrets.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/evp.h>
#include <openssl/rand.h>

#include <array>
#include <stdexcept>

namespace bursar {

std::string new_secret() {
  std::array<unsigned char, 32> bytes{};
  if (RAND_bytes(bytes.data(), bytes.size()) != 1) throw std::runtime_error{"OpenSSL has no random bytes to give"};
  return fmt::format("bursar_{:02x}", fmt::join(bytes, ""));
}

std::string hash_of_secret(std::string_view secret) {
  std::array<unsigned char, 32> digest{};
  if (EVP_Digest(secret.data(), secret.size(), digest.data(), nullptr, EVP_sha256(), nullptr) != 1) {
    throw std::runtime_error{"OpenSSL cannot compute SHA-256"};
  }
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

}  // namespace bursar
