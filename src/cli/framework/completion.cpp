#include "cli/framework/completion.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "formats/input_error.hpp"
#include "formats/text.hpp"

namespace bursar {
namespace {

constexpr std::string_view kBashCompletion = R"sh(# Completion for bursar in bash.
_bursar() {
  local kind word
  COMPREPLY=()
  {
    read -r kind
    while IFS=$'\t' read -r word _; do COMPREPLY+=("$word"); done
  } < <("${1/#\~/$HOME}" completion bash -- "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
  case $kind in
    files) compopt -o default ;;
    folders) compopt -o dirnames ;;
  esac
}
complete -F _bursar bursar
)sh";

constexpr std::string_view kZshCompletion = R"sh(#compdef bursar
_bursar() {
  local -a lines
  lines=("${(@f)$(${~words[1]} completion zsh -- "${(@)words[2,CURRENT]}" 2>/dev/null)}")
  compset -P 1 '--*='
  case $lines[1] in
    files) _files ;;
    folders) _files -/ ;;
    *)
      lines=("${(@)${(@)lines[2,-1]//:/\\:}/$'\t'/:}")
      _describe bursar lines
      ;;
  esac
}
if [[ $funcstack[1] == _bursar ]]; then _bursar "$@"; else compdef _bursar bursar; fi
)sh";

// Bash breaks words at = and :, and passes each as a word of its own.
std::vector<std::string> rejoined(std::span<const std::string> pieces) {
  std::vector<std::string> words;
  bool continues = false;
  for (const std::string& piece : pieces) {
    const bool joins = piece == "=" || piece == ":";
    if (!words.empty() && (joins || (continues && !piece.empty()))) {
      words.back() += piece;
    } else {
      words.push_back(piece);
    }
    continues = joins;
  }
  return words;
}

std::optional<Option> option_spelled(const Command& command, std::string_view word) {
  for (const Option& option : options_of(command)) {
    if (word == fmt::format("--{}", option.name) || word == fmt::format("-{}", option.letter)) return option;
  }
  return std::nullopt;
}

// Where the words before the cursor have led.
struct CursorPlace {
  const Command* command = nullptr;
  std::optional<Option> awaiting_value;
  std::size_t operands = 0;
  bool options_ended = false;
  Arguments options;

  void pass(const std::string& word) {
    if (awaiting_value) {
      options.given[std::string{awaiting_value->name}] = {word};
      awaiting_value.reset();
    } else if (word == "--" && !options_ended) {
      options_ended = true;
    } else if (word.starts_with('-') && !options_ended) {
      const std::size_t equals = word.find('=');
      awaiting_value = option_spelled(*command, word.substr(0, equals));
      if (awaiting_value && awaiting_value->value.empty()) awaiting_value.reset();
      if (awaiting_value && equals != std::string::npos) pass(word.substr(equals + 1));
    } else if (const auto found = std::ranges::find(command->subcommands, word, &Command::name);
               found != command->subcommands.end()) {
      command = &*found;
    } else if (command->subcommands.empty()) {
      const Operand* const operand = next_operand();
      options_ended = options_ended || (operand != nullptr && operand->arity == Arity::rest);
      ++operands;
    }
  }

  [[nodiscard]] const Operand* next_operand() const {
    if (operands < command->operands.size()) return &command->operands[operands];
    const bool repeats = !command->operands.empty() && command->operands.back().arity >= Arity::some;
    return repeats ? &command->operands.back() : nullptr;
  }
};

}  // namespace

Completion complete(const Command& root, std::span<const std::string> words) {
  const std::vector<std::string> whole = rejoined(words);
  CursorPlace place{.command = &root};
  for (std::size_t index = 0; index + 1 < whole.size(); ++index) place.pass(whole[index]);

  Completion completion{.typed = whole.empty() ? "" : whole.back(), .options = place.options};
  const bool names_option = completion.typed.starts_with('-') && !place.options_ended && !place.awaiting_value;
  if (const std::size_t equals = completion.typed.find('='); names_option && equals != std::string::npos) {
    place.awaiting_value = option_spelled(*place.command, completion.typed.substr(0, equals));
    completion.typed.erase(0, equals + 1);
  }

  const auto offer = [&completion](std::string word, std::string_view description) {
    completion.candidates.push_back({.word = std::move(word), .description = std::string{description}});
  };
  if (place.awaiting_value) {
    for (const std::string_view choice : place.awaiting_value->choices) offer(std::string{choice}, "");
    completion.more = place.awaiting_value->completes;
  } else if (names_option) {
    for (const Option& option : options_of(*place.command)) offer(fmt::format("--{}", option.name), option.help);
    offer("--help", "Describe this command");
  } else if (const Operand* const operand = place.next_operand()) {
    completion.more = operand->completes;
  } else {
    for (const Command& command : place.command->subcommands) offer(std::string{command.name}, command.summary);
  }
  return completion;
}

std::string_view completion_script(std::string_view shell) {
  if (shell == "bash") return kBashCompletion;
  if (shell == "zsh") return kZshCompletion;
  throw InputError(fmt::format("there is no completion for {}: choose bash or zsh", in_quotes(shell)));
}

}  // namespace bursar
