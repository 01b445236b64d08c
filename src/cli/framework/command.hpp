#pragma once

// Commands are plain data. The parser, the help, the completion scripts and the man page all read the same tree.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace bursar {

// What the shell offers for a value that has no fixed choices.
enum class Completes : std::uint8_t { nothing, file, folder, job, budget, node };

struct Option {
  std::string_view name;   // Without the dashes.
  std::string_view value;  // What the help calls its value, such as DIR. Empty for a flag.
  std::string_view help;
  char letter = 0;
  bool repeats = false;  // Otherwise the last one counts.
  bool required = false;
  std::vector<std::string_view> choices;  // If any, no other value is accepted.
  Completes completes = Completes::nothing;
};

enum class Arity : std::uint8_t {
  one,
  optional,
  some,  // One or more.
  any,   // None or more.
  rest,  // This word and all that follow, options too: a command to run.
};

struct Operand {
  std::string_view name;  // In capitals, such as ID.
  std::string_view help;
  Arity arity = Arity::one;
  Completes completes = Completes::nothing;
};

// What was typed, by the name of an option ("state") or of an operand ("ID").
struct Arguments {
  std::string command;  // Such as "budget set".
  std::map<std::string, std::vector<std::string>, std::less<>> given;
  bool separated = false;  // The operands came after "--".

  [[nodiscard]] bool has(std::string_view name) const { return given.contains(name); }
  [[nodiscard]] std::optional<std::string> value(std::string_view name) const;
  [[nodiscard]] std::vector<std::string> values(std::string_view name) const;
  [[nodiscard]] const std::string& at(std::string_view name) const;  // For what is required, or known to be there.
  [[nodiscard]] std::optional<std::int64_t> integer(std::string_view name, std::int64_t least, std::int64_t most) const;
};

// Returns the exit code. A InputError that escapes exits 2, and any other exception 1, each with its one line.
using CommandFunction = int (*)(const Arguments&);

struct Command {
  std::string_view name;
  std::string_view summary;  // One line, with no full stop.
  std::string_view details;  // Sentences. The help wraps them, and starts a paragraph at each newline.
  std::vector<Operand> operands;
  std::vector<Option> options;
  std::vector<std::string_view> examples;  // Whole command lines. Every command has one.
  bool json = false;                       // Takes --json.
  bool offline = false;                    // Needs no server, so it does not take --server and its like.
  CommandFunction run =
      nullptr;  // Null for a command that bursar-server runs: see server_commands/server_commands.hpp.
  std::vector<Command> subcommands;
  std::string_view group;  // The heading that the main help lists it under.
};

// Its own options, then --json and those that find the server.
std::vector<Option> options_of(const Command& command);

const std::vector<Option>& connection_options();

}  // namespace bursar
