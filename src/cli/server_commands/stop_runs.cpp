#include <fmt/core.h>

#include "cli/client/endpoint.hpp"
#include "cli/server_commands/server_commands.hpp"
#include "engine/local/shutdown.hpp"
#include "formats/text.hpp"
#include "server/serve.hpp"

namespace bursar {

int run_stop_runs(const Arguments& arguments) {
  const std::filesystem::path state = state_folder_of({.state = arguments.value("state").value_or(""),
                                                       .default_state = default_state_folder(),
                                                       .config = arguments.value("config").value_or("")});
  fmt::print("Stopped {}.\n", counted(stop_runs_for_shutdown(state), "run"));
  return 0;
}

}  // namespace bursar
