#pragma once

#include <span>
#include <string>

#include "cli/framework/command.hpp"

namespace bursar {

struct ParsedCommand {
  const Command* command = nullptr;
  Arguments arguments;
  bool wants_help = false;
};

// Finds the command that `words` name below `root`, and reads its arguments. Throws InputError.
ParsedCommand parse_command_line(const Command& root, std::span<const std::string> words);

}  // namespace bursar
