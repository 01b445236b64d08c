#pragma once

#include <boost/json/array.hpp>
#include <boost/json/object.hpp>
#include <boost/json/value.hpp>
#include <cstdint>
#include <initializer_list>
#include <limits>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/units.hpp"
#include "formats/input_error.hpp"

namespace bursar {

namespace json = boost::json;

inline constexpr std::size_t kDeepestJson = 32;

json::value parse_json(std::string_view text, std::size_t deepest = kDeepestJson);

// Always valid UTF-8, with plain decimals (0.25, never 2.5E-1) and null for a number that is not finite.
std::string to_text(const json::value& value);
std::string to_pretty_text(const json::value& value);  // Indented, with no newline at the end.
void append_json(std::string& text, const json::value& value);
void append_json_string(std::string& text, std::string_view string);

json::value json_time(Time time);  // RFC 3339; null for kNever.
json::value json_time(std::optional<Time> time);
json::value json_seconds(Duration duration);  // A whole number when it is one.
json::value json_seconds(std::optional<Duration> duration);
json::value json_gpu_seconds(Charge charge);  // Likewise.

template <typename Strings>
json::array json_strings(const Strings& strings) {
  json::array array;
  for (const auto& string : strings) array.emplace_back(std::string_view{string});
  return array;
}

inline json::value text_or_null(std::string_view text) { return text.empty() ? json::value{} : json::value(text); }

template <typename Value>
json::value json_or_null(const std::optional<Value>& value) {
  return value ? json::value(*value) : json::value(nullptr);
}

// Typed reading of an object, which must outlive this view. A field that is absent or null reads as empty; one of
// the wrong type is a InputError that names it.
class JsonFields {
 public:
  explicit JsonFields(const json::value& value, std::string path = "");
  explicit JsonFields(const json::object& object, std::string path = "");
  explicit JsonFields(json::value&& value, std::string path = "") = delete;

  [[nodiscard]] const json::object& raw() const { return *object_; }
  [[nodiscard]] const json::value* find(std::string_view name) const;  // Null for absent or null.
  [[nodiscard]] bool has(std::string_view name) const { return find(name) != nullptr; }

  [[nodiscard]] std::optional<std::string> text(std::string_view name) const;
  [[nodiscard]] std::optional<bool> flag(std::string_view name) const;
  [[nodiscard]] std::optional<double> number(std::string_view name) const;
  [[nodiscard]] std::optional<std::int64_t> integer(std::string_view name,
                                                    std::int64_t least = std::numeric_limits<std::int64_t>::min(),
                                                    std::int64_t most = std::numeric_limits<std::int64_t>::max()) const;
  [[nodiscard]] std::optional<int> count(std::string_view name) const;          // From 0 to the largest int.
  [[nodiscard]] std::optional<Duration> duration(std::string_view name) const;  // Seconds, or text such as "4h".
  [[nodiscard]] std::optional<Time> time(std::string_view name) const;
  [[nodiscard]] std::optional<JsonFields> object(std::string_view name) const;

  [[nodiscard]] std::vector<std::string> texts(std::string_view name) const;  // An array, or one string.
  [[nodiscard]] std::vector<std::int64_t> integers(std::string_view name) const;
  [[nodiscard]] std::vector<JsonFields> objects(std::string_view name) const;
  [[nodiscard]] std::map<std::string, std::string> text_map(std::string_view name) const;

  // A string or a number, through a parser: fields.parsed("memory", [](auto text) { return parse_memory(text); }).
  template <typename Parse>
  [[nodiscard]] auto parsed(std::string_view name, const Parse& parse) const {
    using Result = std::optional<decltype(parse(std::string_view{}))>;
    const std::optional<std::string> written = scalar(name);
    return written ? about(path_of(name), [&] { return Result{parse(std::string_view{*written})}; }) : Result{};
  }

  // fields.required(&JsonFields::text, "budget")
  template <typename Value>
  [[nodiscard]] Value required(std::optional<Value> (JsonFields::*read)(std::string_view) const,
                               std::string_view name) const {
    std::optional<Value> value = (this->*read)(name);
    if (!value) refuse(name, "is missing; add it");
    return std::move(*value);
  }
  [[nodiscard]] std::string required_text(std::string_view name) const { return required(&JsonFields::text, name); }
  [[nodiscard]] std::int64_t required_integer(std::string_view name) const;

  void allow_only(std::span<const std::string_view> names) const;
  void allow_only(std::initializer_list<std::string_view> names) const { allow_only(std::span{names}); }
  [[noreturn]] void refuse(std::string_view name, std::string_view complaint) const;  // "NAME COMPLAINT"

 private:
  [[nodiscard]] std::string path_of(std::string_view name) const;
  [[nodiscard]] std::optional<std::string> scalar(std::string_view name) const;

  const json::object* object_;
  std::string path_;
};

}  // namespace bursar
