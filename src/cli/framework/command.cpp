#include "cli/framework/command.hpp"

#include <fmt/format.h>

#include <charconv>
#include <stdexcept>

#include "formats/input_error.hpp"

namespace bursar {

std::optional<std::string> Arguments::value(std::string_view name) const {
  if (!has(name)) return std::nullopt;
  return at(name);
}

std::vector<std::string> Arguments::values(std::string_view name) const {
  const auto found = given.find(name);
  return found == given.end() ? std::vector<std::string>{} : found->second;
}

const std::string& Arguments::at(std::string_view name) const {
  const auto found = given.find(name);
  if (found == given.end()) throw std::out_of_range(fmt::format("{} was not given to {}", name, command));
  return found->second.back();
}

std::optional<std::int64_t> Arguments::integer(std::string_view name, std::int64_t least, std::int64_t most) const {
  if (!has(name)) return std::nullopt;
  const std::string& text = at(name);
  const char* const last = text.data() + text.size();
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), last, number);
  if (error != std::errc{} || end != last || number < least || number > most) {
    throw InputError(fmt::format("--{} cannot be '{}': give a whole number from {} to {}", name, text, least, most));
  }
  return number;
}

const std::vector<Option>& connection_options() {
  static const std::vector<Option> options{
      {.name = "server", .value = "ADDRESS", .help = "unix:PATH or a URL (default: $BURSAR_SERVER, or this machine's)"},
      {.name = "token-file",
       .value = "FILE",
       .help = "The token for a URL (default: $BURSAR_TOKEN, or $BURSAR_TOKEN_FILE)",
       .completes = Completes::file},
      {.name = "ca-file",
       .value = "FILE",
       .help = "Certificates to trust for https (default: $BURSAR_CA_FILE, or the system's)",
       .completes = Completes::file},
  };
  return options;
}

std::vector<Option> options_of(const Command& command) {
  std::vector<Option> options = command.options;
  if (command.json) options.push_back({.name = "json", .help = "Print JSON, for scripts"});
  if (!command.offline) options.insert(options.end(), connection_options().begin(), connection_options().end());
  return options;
}

}  // namespace bursar
