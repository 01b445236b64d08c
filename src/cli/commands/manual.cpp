#include "cli/framework/manual.hpp"

#include <fmt/format.h>

#include "cli/commands/commands.hpp"

namespace bursar {
namespace {

int print_manual(const Arguments& arguments) {
  fmt::print("{}", arguments.has("markdown") ? markdown_reference(command_tree()) : man_page(command_tree()));
  return 0;
}

}  // namespace

Command manual_command() {
  return {
      .name = "manual",
      .summary = "Print the man page",
      .options = {{.name = "markdown", .help = "As Markdown, not roff"}},
      .examples = {"bursar manual | man -l -"},
      .offline = true,
      .run = print_manual,
  };
}

}  // namespace bursar
