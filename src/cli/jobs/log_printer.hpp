#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "cli/client/client.hpp"

namespace bursar {

// Copies a job's log to standard output. Another person's log must not drive the reader's terminal, so there its
// colours are dropped and its other controls are spelled out.
class LogPrinter {
 public:
  LogPrinter() = default;  // For one's own job.
  LogPrinter(const Client& client, std::int64_t job);

  void print(std::string_view bytes);
  void finish();

 private:
  bool as_text_ = false;
  std::string held_;  // It may be the first part of a character or a colour.
};

}  // namespace bursar
