#pragma once

#include <chrono>
#include <cstddef>

#include "core/units.hpp"

namespace bursar {

// What one caller can make the server hold or wait for.
struct HttpLimits {
  static constexpr std::size_t kHeaderBytes = 32UZ * 1024;
  static constexpr std::size_t kStreamBacklogBytes = 8UZ * 1024 * 1024;
  static constexpr Duration kIdleTime = std::chrono::minutes{5};

  std::size_t body_bytes = 4UZ * 1024 * 1024;
  Duration slow_client = std::chrono::seconds{20};  // To send a whole request, or to take any of an answer.
  std::size_t connections_per_peer = 2000;
};

}  // namespace bursar
