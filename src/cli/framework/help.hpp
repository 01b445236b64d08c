#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "cli/framework/command.hpp"

namespace bursar {

using HelpRows = std::vector<std::pair<std::string, std::string>>;  // Terms and their meanings.

// `path` is the command's words after "bursar", such as "budget set".
std::string help_text(const Command& command, std::string_view path);
std::string usage_line(const Command& command, std::string_view path);

std::string spelling_of(const Option& option);     // "-f, --follow" or "--state DIR"
std::string description_of(const Option& option);  // Its help, with its choices.

struct PlacedCommand {
  std::string path;
  const Command* command = nullptr;
};

// Every command below `root`, each before its subcommands.
std::vector<PlacedCommand> commands_below(const Command& root);

// Breaks text at spaces. Lines after the first are indented, and the first is taken to start at `indent` too.
std::string wrap_text(std::string_view text, std::size_t indent, std::size_t width);

}  // namespace bursar
