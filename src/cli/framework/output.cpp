#include "cli/framework/output.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <iostream>
#include <string>
#include <system_error>

#include "formats/text.hpp"

namespace bursar {

void print_json(const boost::json::value& value) {
  fmt::print("{}\n", isatty(STDOUT_FILENO) != 0 ? to_pretty_text(value) : to_text(value));
}

void print_text(std::string_view text) { fmt::print("{}", terminal_safe_lines(text)); }

void print_document(std::string_view text) {
  fmt::print("{}", isatty(STDOUT_FILENO) != 0 ? terminal_safe_lines(text) : std::string{text});
}

void print_answer(const Arguments& arguments, const json::value& answer,
                  const std::function<std::string(const JsonFields&)>& as_text) {
  if (arguments.has("json")) {
    print_json(answer);
  } else {
    print_text(as_text(JsonFields{answer}));
  }
}

void print_note(std::string_view text) {
  (void)std::fflush(stdout);
  (void)std::fputs(fmt::format("bursar: {}\n", terminal_safe(text)).c_str(), stderr);
}

void flush_output() {
  if (std::fflush(stdout) != 0) throw std::system_error(errno, std::generic_category(), "cannot write the output");
}

bool confirm(std::string_view question) {
  if (isatty(STDIN_FILENO) == 0 || isatty(STDERR_FILENO) == 0) return true;
  flush_output();
  fmt::print(stderr, "{} [y/N] ", terminal_safe(question));
  std::string answer;
  std::getline(std::cin, answer);
  return answer.starts_with('y') || answer.starts_with('Y');
}

}  // namespace bursar
