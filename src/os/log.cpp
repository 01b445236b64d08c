#include "os/log.hpp"

#include <fmt/chrono.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <tuple>

namespace bursar {
namespace {

struct LevelSpelling {
  LogLevel level;
  std::string_view name;
  int syslog_priority;
};

constexpr std::array<LevelSpelling, 4> kLevelSpellings{{
    {.level = LogLevel::debug, .name = "debug", .syslog_priority = 7},
    {.level = LogLevel::info, .name = "info", .syslog_priority = 6},
    {.level = LogLevel::warning, .name = "warning", .syslog_priority = 4},
    {.level = LogLevel::error, .name = "error", .syslog_priority = 3},
}};

LogLevel level_from_environment() {
  const char* name = std::getenv("BURSAR_LOG");
  if (name == nullptr) return LogLevel::info;
  const auto* found = std::ranges::find(kLevelSpellings, std::string_view{name}, &LevelSpelling::name);
  return found == kLevelSpellings.end() ? LogLevel::info : found->level;
}

// The variable is inherited, so systemd documents comparing it with the descriptor.
bool standard_error_is_the_journal() {
  const char* journal = std::getenv("JOURNAL_STREAM");
  struct stat status{};
  return journal != nullptr && ::fstat(STDERR_FILENO, &status) == 0 &&
         fmt::format("{}:{}", status.st_dev, status.st_ino) == journal;
}

std::string line_prefix(const LevelSpelling& spelling) {
  static const bool journal = standard_error_is_the_journal();
  if (journal) return fmt::format("<{}>", spelling.syslog_priority);  // The journal adds the time itself.
  const auto now = std::chrono::system_clock::to_time_t(std::chrono::system_clock::now());
  return fmt::format("{:%FT%TZ} {}: ", fmt::gmtime(now), spelling.name);
}

}  // namespace

LogLevel log_level() {
  static const LogLevel level = level_from_environment();
  return level;
}

void write_log(LogLevel level, std::string_view message) {
  if (level < log_level()) return;
  std::string line = line_prefix(kLevelSpellings.at(std::to_underlying(level)));
  for (const char character : message) {
    const auto byte = static_cast<unsigned char>(character);
    if (byte >= 0x80 && byte < 0xA0 && line.ends_with('\xC2')) {  // U+0080 to U+009F are controls too.
      line.replace(line.size() - 1, 1, fmt::format("\\u{:04x}", byte));
    } else if (byte < ' ' || byte == '\x7f') {
      line += fmt::format("\\x{:02x}", byte);
    } else {
      line += character;
    }
  }
  line += '\n';
  std::ignore = std::fwrite(line.data(), 1, line.size(), stderr);
}

}  // namespace bursar
