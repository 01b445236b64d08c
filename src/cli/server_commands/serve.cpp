#include "server/serve.hpp"

#include <fmt/core.h>

#include <optional>

#include "cli/client/endpoint.hpp"
#include "cli/server_commands/server_commands.hpp"

namespace bursar {

int run_serve(const Arguments& arguments) {
  const auto text = [&](std::string_view name) { return arguments.value(name).value_or(""); };
  const auto count = [&](std::string_view name, int least, int most) -> std::optional<int> {
    const std::optional<std::int64_t> number = arguments.integer(name, least, most);
    return number ? std::optional{static_cast<int>(*number)} : std::nullopt;
  };
  const ServeOptions flags{.state = text("state"),
                           .default_state = default_state_folder(),
                           .config = text("config"),
                           .budgets = text("budgets"),
                           .engine = text("engine"),
                           .shadow = arguments.has("shadow"),
                           .logical_gpus = count("logical-gpus", 0, 4096),
                           .logical_nodes = count("logical-nodes", 1, 100'000),
                           .listen = text("listen"),
                           .database = text("database"),
                           .new_store = arguments.has("new-store")};
  if (arguments.has("check")) {
    check_configuration(flags);
    fmt::print("The configuration is good.\n");
  } else {
    serve(flags);
  }
  return 0;
}

}  // namespace bursar
