#pragma once

#include <string>

#include "cli/framework/command.hpp"

namespace bursar {

std::string man_page(const Command& root);            // bursar(1), in roff.
std::string markdown_reference(const Command& root);  // docs/commands.md

}  // namespace bursar
