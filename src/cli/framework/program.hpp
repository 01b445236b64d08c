#pragma once

#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "cli/framework/command.hpp"

namespace bursar {

// The body of both programs' main(). `run_in_server` is given the commands that have no function of their own.
int run_program(const Command& root, std::span<char*> argv, const std::function<int(const Arguments&)>& run_in_server);

}  // namespace bursar
