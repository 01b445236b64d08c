#pragma once

#include <filesystem>
#include <string>

namespace bursar::setup {

// Both in PEM.
struct Certificate {
  std::string certificate;
  std::string key;
};

// It signs itself, and outlasts the machine: the others know it by its fingerprint, and nothing renews it.
Certificate make_certificate(const std::string& name, const std::string& address);

// The SHA-256 of the first certificate in the file, in hex.
std::string fingerprint_of(const std::filesystem::path& file);

}  // namespace bursar::setup
