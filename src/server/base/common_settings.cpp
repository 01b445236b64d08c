#include "server/base/common_settings.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "formats/text.hpp"
#include "os/run_program.hpp"

namespace bursar {

std::vector<std::string> configured_command(const YamlSection& section, std::string_view key) {
  std::vector<std::string> words = section.texts(key);
  if (words.empty()) return words;
  // Paths in a command are from the configuration's folder, like any other.
  std::vector<std::string> command{"/usr/bin/env", "--chdir=" + section.folder().string(), "--"};
  if (!section.is_list(key)) words = {"/bin/sh", "-c", words.front()};
  if (words.front().contains('/')) words.front() = section.folder() / words.front();
  if (!find_program(words.front())) {
    section.refuse(key, in_quotes(words.front()) + " is not a program that can be run; give its full path");
  }
  command.insert(command.end(), words.begin(), words.end());
  return command;
}

// A bare number is seconds only where the default is counted in them.
void read_period(const YamlSection& section, std::string_view key, Duration& period) {
  period = (period <= std::chrono::minutes{1} ? section.seconds(key) : section.duration(key)).value_or(period);
  if (period < std::chrono::seconds{1}) section.refuse(key, "must be at least 1s");
}

std::filesystem::path readable_file(const YamlSection& section, std::string_view key) {
  std::filesystem::path file = section.path(key).value_or("");
  if (file.empty() || ::access(file.c_str(), R_OK) == 0) return file;
  const std::string cause = std::generic_category().message(errno);
  section.refuse(key, fmt::format("cannot read {}: {}; check the path", file.string(), cause));
}

}  // namespace bursar
