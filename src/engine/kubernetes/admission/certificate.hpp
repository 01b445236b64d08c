#pragma once

#include <string>

namespace bursar::kube {

struct Certificate {
  std::string certificate;  // Both are PEM.
  std::string key;
};

// A new self-signed one for a host's name or address.
Certificate make_certificate(const std::string& host);

}  // namespace bursar::kube
