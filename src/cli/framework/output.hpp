#pragma once

#include <boost/json/value.hpp>
#include <string_view>

namespace bursar {

void print_json(const boost::json::value& value);

// One line on standard error, as "bursar: TEXT". Control characters in it are made harmless.
void print_note(std::string_view text);

// Throws if standard output could not be written, as on a full disk.
void flush_output();

// Asks on a terminal. Anywhere else the answer is yes.
bool confirm(std::string_view question);

}  // namespace bursar
