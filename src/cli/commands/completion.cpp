#include "cli/framework/completion.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "cli/client/client.hpp"
#include "cli/commands/commands.hpp"
#include "formats/json.hpp"
#include "formats/text.hpp"

namespace bursar {
namespace {

// Someone is waiting with a finger on the key, so a server that is slow or away just offers nothing.
json::value first_page(const Arguments& options, std::string target) {
  try {
    return parse_json(Client{options}.send({.target = std::move(target), .timeout = std::chrono::seconds{2}}).body);
  } catch (const std::exception&) {
    return json::object{};
  }
}

void add_from_server(Completion& completion) {
  const auto add = [&completion](std::string target, const std::function<Candidate(const JsonFields&)>& candidate) {
    const json::value page = first_page(completion.options, std::move(target));
    for (const JsonFields& item : JsonFields{page}.objects("items")) completion.candidates.push_back(candidate(item));
  };
  if (completion.more == Completes::job) {
    add("/v1/jobs?all=true&order=newest&limit=200", [](const JsonFields& job) {
      return Candidate{std::to_string(job.required_integer("id")),
                       fmt::format("{} ({}, {})", job.text("name").value_or(""), job.required_text("person"),
                                   job.required_text("state"))};
    });
  } else if (completion.more == Completes::budget) {
    add("/v1/budgets", [](const JsonFields& budget) { return Candidate{budget.required_text("budget"), ""}; });
  } else if (completion.more == Completes::node) {
    add("/v1/nodes", [](const JsonFields& node) { return Candidate{node.required_text("name"), ""}; });
  }
}

// The shell puts a candidate on the command line as it is.
bool is_plain_word(std::string_view word) {
  return std::ranges::all_of(word, [](char letter) {
    return is_letter(letter) || is_digit(letter) || std::string_view{"-_./@"}.contains(letter);
  });
}

int print_completion(const Arguments& arguments) {
  const std::string_view script = completion_script(arguments.at("SHELL"));
  if (!arguments.has("WORD")) {
    fmt::print("{}", script);
    return 0;
  }
  Completion completion = complete(command_tree(), arguments.values("WORD"));
  add_from_server(completion);
  const std::string_view kind = completion.more == Completes::folder ? "folders" : "words";
  fmt::print("{}\n", completion.more == Completes::file ? "files" : kind);
  for (const auto& [word, description] : completion.candidates) {
    if (word.starts_with(completion.typed) && is_plain_word(word)) {
      fmt::print("{}{}{}\n", terminal_safe(word), description.empty() ? "" : "\t", terminal_safe(description));
    }
  }
  return 0;
}

}  // namespace

Command completion_command() {
  return {
      .name = "completion",
      .summary = "Print the completion script for bash or zsh",
      .details =
          "It completes commands, options and files, and asks the server for jobs, budgets and nodes. The "
          "package installs both scripts. Without it, source this command's output in your shell's start-up "
          "file; in zsh, after compinit.",
      .operands = {{.name = "SHELL", .help = "bash or zsh"},
                   {.name = "WORD", .help = "For the script itself: the line to complete", .arity = Arity::any}},
      .examples = {"bursar completion bash > ~/.local/share/bash-completion/completions/bursar"},
      .offline = true,
      .run = print_completion,
  };
}

}  // namespace bursar
