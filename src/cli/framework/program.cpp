#include "cli/framework/program.hpp"

#include <fmt/format.h>

#include <cstdio>
#include <exception>
#include <vector>

#include "cli/framework/help.hpp"
#include "cli/framework/output.hpp"
#include "cli/framework/parse.hpp"
#include "formats/input_error.hpp"

namespace bursar {

int run_program(const Command& root, std::span<char*> argv, const std::function<int(const Arguments&)>& run_in_server) {
  try {
    const std::vector<std::string> words{argv.begin() + (argv.empty() ? 0 : 1), argv.end()};
    const auto [command, arguments, wants_help] = parse_command_line(root, words);
    int code = 0;
    if (wants_help) {
      fmt::print("{}", help_text(*command, arguments.command));
    } else {
      code = command->run != nullptr ? command->run(arguments) : run_in_server(arguments);
    }
    flush_output();
    return code;
  } catch (const InputError& error) {
    print_note(error.what());
    return 2;
  } catch (const std::exception& failure) {
    print_note(failure.what());
    return 1;
  }
}

}  // namespace bursar
