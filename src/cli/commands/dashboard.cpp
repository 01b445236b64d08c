#include <fmt/format.h>

#include "cli/client/client.hpp"
#include "cli/commands/commands.hpp"
#include "cli/framework/output.hpp"
#include "formats/json.hpp"
#include "formats/text.hpp"

namespace bursar {
namespace {

int print_sign_in_link(const Arguments& arguments) {
  const json::value link =
      Client{arguments}.post("/v1/sign-in-links", json::object{{"read_only", arguments.has("read-only")}});
  if (arguments.has("json")) {
    print_json(link);
    return 0;
  }
  print_note("this link signs you in; it works once, within 10 minutes");
  fmt::print("{}\n", terminal_safe(JsonFields{link}.required_text("url")));
  return 0;
}

}  // namespace

Command dashboard_command() {
  return {
      .name = "dashboard",
      .summary = "Print a link that signs you in to the dashboard",
      .details =
          "The link is alone on standard output. Whoever opens it first acts as you, so do not pass it on: to share "
          "a page, copy its address from the browser. The server must have been started with --listen.",
      .options = {{.name = "read-only", .help = "Sign in with no right to change anything, as for a screen on a wall"}},
      .examples = {"bursar dashboard", "bursar dashboard --read-only"},
      .json = true,
      .run = print_sign_in_link};
}

}  // namespace bursar
