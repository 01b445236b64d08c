#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "cli/framework/command.hpp"
#include "formats/json.hpp"

namespace bursar {

void print_json(const json::value& value);  // Indented on a terminal.

// Lines for people, in which nothing can drive a terminal.
void print_text(std::string_view text);

// A file's content, such as CSV: the same on a terminal, and exact anywhere else.
void print_document(std::string_view text);

// The object itself with --json, and otherwise its text for people.
void print_answer(const Arguments& arguments, const json::value& answer,
                  const std::function<std::string(const JsonFields&)>& as_text);

// One line on standard error, as "bursar: TEXT". Control characters in it are made harmless.
void print_note(std::string_view text);

// Throws if standard output could not be written, as on a full disk.
void flush_output();

// Asks on a terminal. Anywhere else the answer is yes.
bool confirm(std::string_view question);

}  // namespace bursar
