#include "cli/framework/manual.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <vector>

#include "cli/framework/help.hpp"

namespace bursar {
namespace {

constexpr std::size_t kMarkdownWidth = 120;

struct ManualTopic {
  std::string_view title;
  std::string_view text;
  HelpRows rows;
};

// What holds for all commands, and so is said once.
std::vector<ManualTopic> common_topics() {
  HelpRows connection;
  for (const Option& option : connection_options()) connection.emplace_back(spelling_of(option), option.help);
  return {
      {"Finding the server",
       "Every command that talks to a server takes these options. With no address it tries your own server "
       "(~/.local/state/bursar), then the machine's (/var/lib/bursar). A Unix socket knows who is calling. A URL needs "
       "a token, except where MUNGE identifies people.",
       connection},
      {"Exit codes",
       "`run` and `wait` exit with the job's code. Otherwise:",
       {{"0", "Success"},
        {"1", "A failure that is not the caller's, such as a server that cannot be reached"},
        {"2", "A mistake in the command or a file, or a refusal: one line names the cause and the fix"}}},
      {"Values",
       "These forms serve in options and in files.",
       {{"DURATION",
         "90s, 45m, 1h30m, 2d, 1:30:00 or 2-12:00:00; a bare number is seconds, and is refused where days are usual"},
        {"SIZE", "512M, 64G or 1.5T, in powers of 1024"}}},
  };
}

// Its operands and options, but for those that every command shares.
HelpRows own_terms(const Command& command) {
  HelpRows rows;
  for (const Operand& operand : command.operands) rows.emplace_back(operand.name, operand.help);
  for (const Option& option : options_of(command)) {
    if (std::ranges::count(connection_options(), option.name, &Option::name) > 0) continue;
    rows.emplace_back(spelling_of(option), description_of(option));
  }
  return rows;
}

std::string roff(std::string_view text) {
  std::string escaped = "\\&";
  bool in_code = false;
  for (const char letter : text) {
    if (letter == '`') {
      in_code = !in_code;
      escaped += in_code ? "\\fB" : "\\fR";
    } else if (letter == '\n') {
      escaped += "\n.PP\n\\&";
    } else if (const std::size_t special = std::string_view{"\\-'~^"}.find(letter); special != std::string_view::npos) {
      escaped += std::array{"\\e", "\\-", "\\(aq", "\\(ti", "\\(ha"}.at(special);
    } else {
      escaped += letter;
    }
  }
  return escaped;
}

std::string roff_terms(const HelpRows& rows) {
  std::string text;
  for (const auto& [term, meaning] : rows) text += fmt::format(".TP\n\\fB{}\\fR\n{}\n", roff(term), roff(meaning));
  return text;
}

std::string roff_command(const PlacedCommand& placed) {
  const Command& command = *placed.command;
  std::string text = fmt::format(".SS {}\n{}.\n", roff(usage_line(command, placed.path)), roff(command.summary));
  if (!command.details.empty()) text += fmt::format(".PP\n{}\n", roff(command.details));
  text += roff_terms(own_terms(command));
  for (const std::string_view example : command.examples) text += fmt::format(".IP $ 2\n{}\n", roff(example));
  return text;
}

// Outside code, these would be read as markup.
std::string markdown(std::string_view text) {
  std::string escaped;
  bool in_code = false;
  for (const char letter : text) {
    in_code = in_code != (letter == '`');
    if (letter == '|' || (!in_code && std::string_view{"<*$~"}.contains(letter))) escaped += '\\';
    escaped += letter;
  }
  return escaped;
}

std::string markdown_paragraphs(std::string_view text) { return wrap_text(markdown(text), 0, kMarkdownWidth) + "\n"; }

std::string markdown_terms(const HelpRows& rows) {
  std::string text = rows.empty() ? "" : "\n| Term | Meaning |\n|---|---|\n";
  for (const auto& [term, meaning] : rows) {
    text += fmt::format("| {} | {} |\n", markdown(fmt::format("`{}`", term)), markdown(meaning));
  }
  return text;
}

std::string markdown_command(const PlacedCommand& placed) {
  const Command& command = *placed.command;
  std::string text = fmt::format("\n{} {}\n\n`{}`\n\n{}", placed.path.contains(' ') ? "###" : "##", placed.path,
                                 usage_line(command, placed.path),
                                 markdown_paragraphs(fmt::format("{}. {}", command.summary, command.details)));
  text += markdown_terms(own_terms(command));
  if (command.subcommands.empty()) text += fmt::format("\n```\n{}\n```\n", fmt::join(command.examples, "\n"));
  return text;
}

std::string markdown_contents(const Command& root) {
  std::string text = "\n| For | Commands |\n|---|---|";
  std::string_view group;
  for (const Command& command : root.subcommands) {
    text += command.group == group ? ", " : fmt::format("{}\n| {} | ", group.empty() ? "" : " |", command.group);
    text += fmt::format("[{0}](#{0})", command.name);
    group = command.group;
  }
  return text + " |\n";
}

}  // namespace

std::string man_page(const Command& root) {
  std::string text = fmt::format(
      ".TH BURSAR 1 \"\" bursar \"User Commands\"\n.nh\n.ad l\n.SH NAME\nbursar \\- {}\n.SH SYNOPSIS\n{} "
      "[OPTIONS]\n.SH DESCRIPTION\n{}\n.SH COMMANDS\n",
      root.summary, roff(usage_line(root, "")), roff(root.details));
  for (const PlacedCommand& placed : commands_below(root)) text += roff_command(placed);
  for (const ManualTopic& topic : common_topics()) {
    std::string title{topic.title};
    std::ranges::transform(title, title.begin(), [](unsigned char letter) { return std::toupper(letter); });
    text += fmt::format(".SH {}\n{}\n{}", title, roff(topic.text), roff_terms(topic.rows));
  }
  return text;
}

std::string markdown_reference(const Command& root) {
  std::string text = "# Commands\n\n<!-- Made by: build/bursar manual --markdown > docs/commands.md -->\n\n";
  text += "`bursar COMMAND --help` and `man bursar` say the same.\n" + markdown_contents(root);
  for (const ManualTopic& topic : common_topics()) {
    text += fmt::format("\n## {}\n\n{}{}", topic.title, markdown_paragraphs(topic.text), markdown_terms(topic.rows));
  }
  for (const PlacedCommand& placed : commands_below(root)) text += markdown_command(placed);
  return text;
}

}  // namespace bursar
