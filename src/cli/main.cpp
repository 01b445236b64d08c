#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <string_view>
#include <system_error>

#include "cli/commands/commands.hpp"
#include "cli/framework/program.hpp"
#include "cli/slurm/slurm_commands.hpp"
#include "os/child.hpp"

int main(int argc, char** argv) {
  const std::span words{argv, static_cast<std::size_t>(argc)};
  if (const auto code = bursar::run_as_slurm_command(words)) return *code;
  // A reload that comes while the server is still being loaded waits for it.
  if (argc > 1 && std::string_view{argv[1]} == "serve") {
    sigset_t reload;
    sigemptyset(&reload);
    sigaddset(&reload, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &reload, nullptr);
  }
  const auto hand_over = [argv](const bursar::Arguments& /*arguments*/) -> int {
    const std::filesystem::path server = bursar::companion_program("bursar-server");
    execv(server.c_str(), argv);
    throw std::system_error(errno, std::generic_category(), "cannot run " + server.string());
  };
  return bursar::run_program(bursar::command_tree_for(argc > 1 ? argv[1] : ""), words, hand_over);
}
