#include "cli/framework/program.hpp"

#include <fmt/format.h>

#include <array>
#include <cstdio>
#include <exception>
#include <vector>

#include "cli/framework/help.hpp"
#include "cli/framework/output.hpp"
#include "cli/framework/parse.hpp"
#include "formats/input_error.hpp"
#include "os/child.hpp"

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

std::filesystem::path companion_program(std::string_view name) {
  const std::filesystem::path here = own_program_folder();
  for (const char* folder : std::array{".", "../libexec/bursar", "../../bin"}) {
    std::error_code unreadable;
    const std::filesystem::path program = (here / folder / name).lexically_normal();
    if (std::filesystem::exists(program, unreadable)) return program;
  }
  throw std::runtime_error(fmt::format("{} is not in {} or ../libexec/bursar: install it there", name, here.string()));
}

}  // namespace bursar
