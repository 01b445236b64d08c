#include "cli/framework/help.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace bursar {
namespace {

constexpr std::size_t kHelpWidth = 100;

std::string help_section(std::string_view heading, const HelpRows& rows, std::size_t least_width = 0) {
  if (rows.empty()) return {};
  std::size_t width = least_width;
  for (const auto& [term, meaning] : rows) width = std::max(width, term.size());
  std::string text = fmt::format("\n{}:\n", heading);
  for (const auto& [term, meaning] : rows) {
    text += fmt::format("  {:{}}  {}\n", term, width, wrap_text(meaning, width + 4, kHelpWidth));
  }
  return text;
}

std::string subcommand_sections(const Command& command) {
  std::size_t width = 0;
  for (const Command& subcommand : command.subcommands) width = std::max(width, subcommand.name.size());
  std::string text;
  HelpRows rows;
  for (auto each = command.subcommands.begin(); each != command.subcommands.end(); ++each) {
    rows.emplace_back(each->name, each->summary);
    if (each + 1 != command.subcommands.end() && (each + 1)->group == each->group) continue;
    text += help_section(each->group.empty() ? "Commands" : each->group, std::exchange(rows, {}), width);
  }
  return text;
}

std::string operand_usage(const Operand& operand) {
  switch (operand.arity) {
    case Arity::one:
      return std::string{operand.name};
    case Arity::optional:
      return fmt::format("[{}]", operand.name);
    case Arity::some:
      return fmt::format("{}...", operand.name);
    case Arity::any:
      return fmt::format("[{}...]", operand.name);
    case Arity::rest:
      return fmt::format("[--] {}...", operand.name);
  }
  std::unreachable();
}

void collect_commands(const Command& parent, const std::string& prefix, std::vector<PlacedCommand>& all) {
  for (const Command& command : parent.subcommands) {
    const std::string path = prefix + std::string{command.name};
    all.push_back({.path = path, .command = &command});
    collect_commands(command, path + " ", all);
  }
}

}  // namespace

std::string wrap_text(std::string_view text, std::size_t indent, std::size_t width) {
  const std::string new_line = "\n" + std::string(indent, ' ');
  std::string wrapped;
  std::size_t column = indent;
  while (!text.empty()) {
    const std::string_view word = text.substr(0, text.find_first_of(" \n"));
    if (column > indent) {
      const bool fits = column + 1 + word.size() <= width;
      wrapped += fits ? " " : new_line;
      column = fits ? column + 1 : indent;
    }
    wrapped += word;
    column += word.size();
    text.remove_prefix(word.size());
    if (text.starts_with('\n')) {
      wrapped += "\n" + new_line;
      column = indent;
    }
    text.remove_prefix(std::min(text.size(), text.find_first_not_of(" \n")));
  }
  return wrapped;
}

std::string spelling_of(const Option& option) {
  const std::string letter = option.letter == 0 ? "" : fmt::format("-{}, ", option.letter);
  return fmt::format("{}--{}{}{}", letter, option.name, option.value.empty() ? "" : " ", option.value);
}

std::string description_of(const Option& option) {
  std::string text{option.help};
  if (!option.choices.empty()) text += fmt::format(" [{}]", fmt::join(option.choices, ", "));
  if (option.repeats) text += " (may be repeated)";
  return text;
}

std::string usage_line(const Command& command, std::string_view path) {
  std::string line = path.empty() ? "bursar" : fmt::format("bursar {}", path);
  if (!command.subcommands.empty()) return line + (command.run == nullptr ? " COMMAND" : " [COMMAND]");
  if (!options_of(command).empty()) line += " [OPTIONS]";
  for (const Operand& operand : command.operands) line += " " + operand_usage(operand);
  for (const Option& option : command.options) {
    if (option.required) line += fmt::format(" --{} {}", option.name, option.value);
  }
  return line;
}

std::string help_text(const Command& command, std::string_view path) {
  std::string text = fmt::format("{}.\n\nUsage: {}\n", command.summary, usage_line(command, path));
  if (!command.details.empty()) text += fmt::format("\n{}\n", wrap_text(command.details, 0, kHelpWidth));
  text += subcommand_sections(command);

  HelpRows operands;
  for (const Operand& operand : command.operands) operands.emplace_back(operand.name, operand.help);
  text += help_section("Arguments", operands);
  if (command.subcommands.empty() || command.run != nullptr) {
    HelpRows options;
    for (const Option& option : options_of(command)) options.emplace_back(spelling_of(option), description_of(option));
    text += help_section("Options", options);
  }
  if (!command.examples.empty()) {
    text += fmt::format("\nExample{}:\n  {}\n", command.examples.size() == 1 ? "" : "s",
                        fmt::join(command.examples, "\n  "));
  }
  return text;
}

std::vector<PlacedCommand> commands_below(const Command& root) {
  std::vector<PlacedCommand> all;
  collect_commands(root, "", all);
  return all;
}

}  // namespace bursar
