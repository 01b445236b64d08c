#include "engine/local/run/fields.hpp"

#include <charconv>

namespace bursar {
namespace {

std::string unescaped_field(std::string_view text) {
  std::string value;
  bool escaped = false;
  for (const char letter : text) {
    if (escaped || letter != '\\') value += escaped && letter == 'n' ? '\n' : letter;
    escaped = !escaped && letter == '\\';
  }
  return value;
}

}  // namespace

Fields::Fields(std::string_view text) {
  for (std::size_t end = text.find('\n'); end != std::string_view::npos; end = text.find('\n')) {
    const std::string_view line = text.substr(0, end);
    const std::size_t equals = line.find('=');
    if (equals != std::string_view::npos) add(line.substr(0, equals), unescaped_field(line.substr(equals + 1)));
    text.remove_prefix(end + 1);
  }
}

Fields& Fields::add(std::string_view name, std::string_view value) {
  entries_.emplace_back(name, value);
  return *this;
}

std::vector<std::string> Fields::texts(std::string_view name) const {
  std::vector<std::string> values;
  for (const auto& [key, value] : entries_) {
    if (key == name) values.push_back(value);
  }
  return values;
}

std::string Fields::text(std::string_view name) const {
  std::vector<std::string> values = texts(name);
  return values.empty() ? "" : std::move(values.back());
}

std::optional<std::int64_t> Fields::find_number(std::string_view name) const {
  const std::string value = text(name);
  return value.empty() ? std::nullopt : std::optional{leading_number(value)};
}

std::int64_t Fields::leading_number(std::string_view text) {
  std::int64_t value = 0;
  std::from_chars(text.begin(), text.end(), value);
  return value;
}

std::string Fields::encoded() const {
  std::string text;
  for (const auto& [name, value] : entries_) {
    text += name + '=';
    for (const char letter : value) {
      if (letter == '\\' || letter == '\n') text += '\\';
      text += letter == '\n' ? 'n' : letter;
    }
    text += '\n';
  }
  return text;
}

}  // namespace bursar
