#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "cli/commands/commands.hpp"
#include "cli/framework/program.hpp"

int main(int argc, char** argv) {
  const auto hand_over = [argv](const bursar::Arguments& /*arguments*/) -> int {
    const std::filesystem::path server = bursar::companion_program("bursar-server");
    execv(server.c_str(), argv);
    throw std::system_error(errno, std::generic_category(), "cannot run " + server.string());
  };
  return bursar::run_program(bursar::command_tree(), {argv, static_cast<std::size_t>(argc)}, hand_over);
}
