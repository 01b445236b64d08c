#include <fmt/format.h>

#include <string>
#include <vector>

#include "cli/client/client.hpp"
#include "cli/commands/commands.hpp"
#include "cli/framework/output.hpp"
#include "formats/durations.hpp"
#include "formats/json.hpp"
#include "formats/table.hpp"
#include "formats/times.hpp"

namespace bursar {
namespace {

std::string token_time(const JsonFields& token, std::string_view field) {
  return format_local_time(token.required(&JsonFields::time, field));
}

int run_token_create(const Arguments& arguments) {
  json::object wish{{"read_only", arguments.has("read-only")}};
  if (const auto person = arguments.value("person")) wish["person"] = *person;
  if (const auto name = arguments.value("name")) wish["name"] = *name;
  if (const auto expires = arguments.value("expires")) {
    wish["lifetime_seconds"] = json_seconds(about("--expires", [&] { return parse_period(*expires); }));
  }
  const json::value answer = Client{arguments}.post("/v1/tokens", wish);
  if (arguments.has("json")) {
    print_json(answer);
    return 0;
  }
  const JsonFields token{answer};
  fmt::print("{}\n", token.required_text("token"));
  print_note(fmt::format("token {} is {}'s until {}; it is shown only this once", token.required_text("id"),
                         token.required_text("person"), token_time(token, "expires_at")));
  return 0;
}

int run_token_list(const Arguments& arguments) {
  const json::array tokens = Client{arguments}.list("/v1/tokens");
  if (arguments.has("json")) {
    print_json(tokens);
    return 0;
  }
  Table table{{{.title = "ID"},
               {.title = "PERSON"},
               {.title = "KIND"},
               {.title = "RIGHTS"},
               {.title = "CREATED"},
               {.title = "EXPIRES"},
               {.title = "NAME"}}};
  for (const json::value& item : tokens) {
    const JsonFields token{item};
    table.add({token.required_text("id"), token.required_text("person"), token.required_text("kind"),
               token.flag("read_only").value_or(false) ? "read-only" : "full", token_time(token, "created_at"),
               token_time(token, "expires_at"), token.text("name").value_or("")});
  }
  fmt::print("{}", table.empty() ? "No tokens. Make one with `bursar token create`.\n" : table.text());
  return 0;
}

int run_token_revoke(const Arguments& arguments) {
  const json::value answer = Client{arguments}.remove("/v1/tokens/" + url_escaped(arguments.at("ID")));
  if (arguments.has("json")) {
    print_json(answer);
  } else {
    fmt::print("Revoked token {}.\n", JsonFields{answer}.required_text("id"));
  }
  return 0;
}

std::vector<Option> token_create_options() {
  return {{.name = "name", .value = "TEXT", .help = "What it is for, as shown in the list"},
          {.name = "expires", .value = "DURATION", .help = "How long it lasts (30d by default)"},
          {.name = "read-only", .help = "It changes nothing and reads no log or environment, as for Prometheus"},
          {.name = "person", .value = "NAME", .help = "Make it for someone else (root or the server's user only)"}};
}

}  // namespace

Command token_command() {
  return {
      .name = "token",
      .summary = "Make, list and revoke tokens for the API over TCP",
      .details =
          "A token stands for a person where the Unix socket cannot be reached. Commands read it from "
          "BURSAR_TOKEN; other programs send it as \"Authorization: Bearer TOKEN\". With no subcommand, this "
          "is `token create`.",
      .options = token_create_options(),
      .examples = {"bursar token --name laptop"},
      .json = true,
      .run = run_token_create,
      .subcommands = {
          {.name = "create",
           .summary = "Make a token and print it, alone, on standard output",
           .details = "The server keeps only its hash, so it cannot be shown again. A token made with another token "
                      "expires and is revoked with that one.",
           .options = token_create_options(),
           .examples = {"bursar token create --name laptop",
                        "bursar token create --read-only --name prometheus --expires 365d"},
           .json = true,
           .run = run_token_create},
          {.name = "list",
           .summary = "List your tokens and dashboard sessions, or everyone's for an administrator",
           .examples = {"bursar token list"},
           .json = true,
           .run = run_token_list},
          {.name = "revoke",
           .summary = "End a token now",
           .operands = {{.name = "ID", .help = "The token's id, from `bursar token list`"}},
           .examples = {"bursar token revoke 3f2a9c1d04be"},
           .json = true,
           .run = run_token_revoke}}};
}

}  // namespace bursar
