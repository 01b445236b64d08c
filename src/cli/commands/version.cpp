#include <fmt/format.h>

#include "cli/commands/commands.hpp"
#include "os/version.hpp"

namespace bursar {
namespace {

int print_version(const Arguments& /*arguments*/) {
  fmt::print("bursar {}\n", version_text());
  return 0;
}

}  // namespace

Command version_command() {
  return {.name = "version",
          .summary = "Print the version and the commit that it was built from",
          .examples = {"bursar --version"},
          .offline = true,
          .run = print_version};
}

}  // namespace bursar
