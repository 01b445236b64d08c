#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace bursar {

constexpr bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
constexpr bool is_letter(char letter) { return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z'); }
bool all_digits(std::string_view text);  // False for no text.

// Without the white space around it, no-break and zero-width spaces included.
std::string_view trimmed(std::string_view text);
std::string without_no_break_spaces(std::string_view text);  // Each becomes a plain one.
std::string lowercase(std::string_view text);                // ASCII only, whatever the locale.
bool same_ignoring_case(std::string_view left, std::string_view right);

// Every piece between separators, empty ones too.
std::vector<std::string_view> split(std::string_view text, char separator);
// The trimmed, non-empty pieces between any of `separators`.
std::vector<std::string> split_list(std::string_view text, std::string_view separators = ",; \t\r\n");

bool is_valid_utf8(std::string_view text);
std::string valid_utf8(std::string_view text);  // Each stray byte becomes U+FFFD.

// One line that cannot move the cursor, set a colour or reorder what follows: controls are spelled out, as \n or \x1b.
std::string terminal_safe(std::string_view text);
std::string terminal_safe_lines(std::string_view text);  // The same, but newlines and tabs stay.
bool holds_control(std::string_view text);               // Whether terminal_safe would change it.
// Appends valid UTF-8, with each control as `spell` writes it.
void append_without_controls(std::string& safe, std::string_view text, std::string (*spell)(char32_t));
std::size_t display_width(std::string_view text);  // In terminal columns.

// A person's text for a message: terminal-safe, in single quotes, and cut if it is long.
std::string in_quotes(std::string_view text);

// The one of `known` that is a slip of the fingers away, and the same as "; did you mean 'window'?" or "".
std::optional<std::string> closest_word(std::string_view text, std::span<const std::string> known);
std::string did_you_mean(std::string_view text, std::span<const std::string> known);

std::string counted(std::size_t count, std::string_view noun);  // "1 job", "23,859 jobs".
std::string with_thousands(long long number);                   // "23,859".

}  // namespace bursar
