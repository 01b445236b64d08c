#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "formats/durations.hpp"
#include "formats/json.hpp"
#include "formats/text.hpp"
#include "formats/times.hpp"

namespace bursar {
namespace {

std::optional<std::int64_t> whole_number_in(const json::value& value) {
  json::error_code error;
  const auto number = value.to_number<std::int64_t>(error);
  return error ? std::nullopt : std::optional{number};
}

}  // namespace

JsonFields::JsonFields(const json::value& value, std::string path)
    : object_(value.if_object()), path_(std::move(path)) {
  if (object_ == nullptr)
    throw InputError(fmt::format("{} must be an object: {{...}}", path_.empty() ? "the JSON" : path_));
}

JsonFields::JsonFields(const json::object& object, std::string path) : object_(&object), path_(std::move(path)) {}

const json::value* JsonFields::find(std::string_view name) const {
  const json::value* value = object_->if_contains(name);
  return value == nullptr || value->is_null() ? nullptr : value;
}

std::optional<std::string> JsonFields::text(std::string_view name) const {
  const json::value* value = find(name);
  if (value == nullptr) return std::nullopt;
  if (!value->is_string()) refuse(name, "must be a string");
  return std::string{value->get_string()};
}

std::optional<bool> JsonFields::flag(std::string_view name) const {
  const json::value* value = find(name);
  if (value == nullptr) return std::nullopt;
  if (!value->is_bool()) refuse(name, "must be true or false");
  return value->get_bool();
}

std::optional<double> JsonFields::number(std::string_view name) const {
  const json::value* value = find(name);
  if (value == nullptr) return std::nullopt;
  if (!value->is_number() || !std::isfinite(value->to_number<double>())) refuse(name, "must be a number");
  return value->to_number<double>();
}

std::optional<std::int64_t> JsonFields::integer(std::string_view name, std::int64_t least, std::int64_t most) const {
  const json::value* value = find(name);
  if (value == nullptr) return std::nullopt;
  const auto whole = whole_number_in(*value);
  if (!whole) refuse(name, "must be a whole number");
  if (*whole < least || *whole > most) refuse(name, fmt::format("must be from {} to {}, not {}", least, most, *whole));
  return whole;
}

std::optional<int> JsonFields::count(std::string_view name) const {
  const auto whole = integer(name, 0, std::numeric_limits<int>::max());
  return whole ? std::optional{static_cast<int>(*whole)} : std::nullopt;
}

std::optional<Duration> JsonFields::duration(std::string_view name) const {
  return parsed(name, [](std::string_view written) { return parse_duration(written); });
}

std::optional<Time> JsonFields::time(std::string_view name) const { return parsed(name, parse_time); }

std::optional<JsonFields> JsonFields::object(std::string_view name) const {
  const json::value* value = find(name);
  return value == nullptr ? std::nullopt : std::optional{JsonFields{*value, path_of(name)}};
}

std::vector<std::string> JsonFields::texts(std::string_view name) const {
  const json::value* value = find(name);
  if (value == nullptr) return {};
  if (value->is_string()) return {std::string{value->get_string()}};
  if (!value->is_array()) refuse(name, "must be an array of strings");
  std::vector<std::string> strings;
  strings.reserve(value->get_array().size());
  for (const json::value& item : value->get_array()) {
    if (!item.is_string()) refuse(name, "must be an array of strings");
    strings.emplace_back(item.get_string());
  }
  return strings;
}

std::vector<std::int64_t> JsonFields::integers(std::string_view name) const {
  const json::value* value = find(name);
  if (value == nullptr) return {};
  if (!value->is_array()) refuse(name, "must be an array of whole numbers");
  std::vector<std::int64_t> numbers;
  for (const json::value& item : value->get_array()) {
    const auto whole = whole_number_in(item);
    if (!whole) refuse(name, "must be an array of whole numbers");
    numbers.push_back(*whole);
  }
  return numbers;
}

std::vector<JsonFields> JsonFields::objects(std::string_view name) const {
  const json::value* value = find(name);
  if (value == nullptr) return {};
  if (!value->is_array()) refuse(name, "must be an array of objects");
  std::vector<JsonFields> items;
  for (const json::value& item : value->get_array()) {
    items.emplace_back(item, fmt::format("{}[{}]", path_of(name), items.size()));
  }
  return items;
}

std::map<std::string, std::string> JsonFields::text_map(std::string_view name) const {
  std::map<std::string, std::string> map;
  const auto fields = object(name);
  if (!fields) return map;
  for (const json::key_value_pair& field : fields->raw()) {
    if (!field.value().is_string()) fields->refuse(field.key(), "must be a string");
    map.emplace(field.key(), field.value().get_string());
  }
  return map;
}

std::int64_t JsonFields::required_integer(std::string_view name) const {
  const auto whole = integer(name);
  if (!whole) refuse(name, "is missing; add it");
  return *whole;
}

void JsonFields::allow_only(std::span<const std::string_view> names) const {
  for (const json::key_value_pair& field : *object_) {
    const std::string_view name = field.key();
    if (std::ranges::find(names, name) != names.end()) continue;
    const std::string hint = did_you_mean(name, std::vector<std::string>{names.begin(), names.end()});
    throw InputError(
        fmt::format("{} is not a field here{}", in_quotes(path_of(name)), hint.empty() ? "; remove it" : hint));
  }
}

void JsonFields::refuse(std::string_view name, std::string_view complaint) const {
  throw InputError(fmt::format("{} {}", terminal_safe(path_of(name)), complaint));
}

std::string JsonFields::path_of(std::string_view name) const {
  return path_.empty() ? std::string{name} : fmt::format("{}.{}", path_, name);
}

std::optional<std::string> JsonFields::scalar(std::string_view name) const {
  const json::value* value = find(name);
  if (value == nullptr) return std::nullopt;
  if (value->is_number()) return to_text(*value);
  if (!value->is_string()) refuse(name, "must be a string or a number");
  return std::string{value->get_string()};
}

}  // namespace bursar
