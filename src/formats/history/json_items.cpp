#include "formats/history/json_items.hpp"

#include <fmt/core.h>

#include <string>

#include "formats/numbers.hpp"
#include "formats/text.hpp"

namespace bursar::history {
namespace {

// Follows strings and nesting just closely enough to see where each item begins and ends.
class ItemCutter {
 public:
  explicit ItemCutter(std::string_view key) : key_{key} {}

  // Returns true when `letter` completes an item.
  bool take(char letter) {
    line_ += letter == '\n' ? 1 : 0;
    const bool in_item = list_depth_ > 0 && depth_ > list_depth_;
    if (in_item && (in_string_ || letter != ' ')) item_ += letter;
    if (in_string_) {
      follow_string(letter);
    } else if (letter == '"') {
      in_string_ = true;
      if (depth_ == 1) last_string_.clear();
    } else if (letter == '{' || letter == '[') {
      open(letter);
    } else if ((letter == '}' || letter == ']') && depth_ > 0) {
      if (depth_-- == list_depth_) list_depth_ = 0;
      return in_item && depth_ == list_depth_;
    }
    return false;
  }

  [[nodiscard]] const std::string& item() const { return item_; }
  [[nodiscard]] std::size_t item_line() const { return item_line_; }
  [[nodiscard]] std::size_t line() const { return line_; }
  [[nodiscard]] bool found_list() const { return found_list_; }
  [[nodiscard]] bool is_open() const { return depth_ > 0; }

 private:
  void follow_string(char letter) {
    in_string_ = escaped_ || letter != '"';
    escaped_ = !escaped_ && letter == '\\';
    if (in_string_ && depth_ == 1 && last_string_.size() <= key_.size()) last_string_ += letter;
  }

  void open(char letter) {
    if (list_depth_ > 0 && depth_ == list_depth_) {
      item_ = letter;
      item_line_ = line_;
    } else if (list_depth_ == 0 && letter == '[' && (depth_ == 0 || (depth_ == 1 && last_string_ == key_))) {
      list_depth_ = depth_ + 1;
      found_list_ = true;
    }
    ++depth_;
  }

  std::string_view key_;
  std::string last_string_;
  std::string item_;
  std::size_t depth_ = 0;
  std::size_t list_depth_ = 0;  // Zero outside the list.
  std::size_t line_ = 1;
  std::size_t item_line_ = 1;
  bool in_string_ = false;
  bool escaped_ = false;
  bool found_list_ = false;
};

}  // namespace

bool begins_like_json(TextSource& source) {
  std::string_view text = trimmed(source.peek(4096));
  // Slurm's own warnings come first when both of its streams were saved.
  while (text.starts_with("sacct: ") && text.contains('\n')) text = trimmed(text.substr(text.find('\n')));
  return text.starts_with('{') || (text.starts_with('[') && trimmed(text.substr(1)).starts_with('{'));
}

void for_each_json_item(TextSource source, std::string_view key,
                        const std::function<void(const json::value& item, std::size_t line)>& take) {
  ItemCutter cutter{key};
  for (std::string_view piece = source.next_piece(); !piece.empty(); piece = source.next_piece()) {
    for (const char letter : piece) {
      if (!cutter.take(letter)) continue;
      about(fmt::format("{}:{}", source.name(), cutter.item_line()),
            [&] { take(parse_json(cutter.item()), cutter.item_line()); });
    }
  }
  if (cutter.is_open()) {
    throw InputError{fmt::format("{}:{}: the JSON stops in the middle; save it again", source.name(), cutter.line())};
  }
  if (!cutter.found_list()) {
    throw InputError{fmt::format("{} has no list of {}; give what Slurm prints with --json", source.name(), key)};
  }
}

const json::value& value_at(const json::value& root, std::string_view path) {
  static const json::value nothing;
  const json::value* value = &root;
  for (const std::string_view key : split(path, '.')) {
    value = value->is_object() ? value->get_object().if_contains(key) : nullptr;
    if (value == nullptr) return nothing;
  }
  return *value;
}

std::string_view text_at(const json::value& root, std::string_view path) {
  const json::value* value = &value_at(root, path);
  if (value->is_array() && !value->get_array().empty()) value = &value->get_array().front();
  return value->is_string() ? std::string_view{value->get_string()} : std::string_view{};
}

std::optional<std::int64_t> number_at(const json::value& root, std::string_view path) {
  constexpr std::int64_t kNoValue = 0xFFFF'FFFE;  // Slurm's mark for a number that is not set, then for infinity.
  const json::value* value = &value_at(root, path);
  if (value->is_object()) {
    if (value_at(*value, "set") != true || value_at(*value, "infinite") == true) return std::nullopt;
    value = &value_at(*value, "number");
  }
  if (value->is_string())
    return digits_in(value->get_string()) < kNoValue ? digits_in(value->get_string()) : std::nullopt;
  const double number = value->is_number() ? value->to_number<double>() : -1;
  return number >= 0 && number < kNoValue ? std::optional{static_cast<std::int64_t>(number)} : std::nullopt;
}

}  // namespace bursar::history
