#include "server/http/request.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <stdexcept>

#include "formats/input_error.hpp"
#include "formats/json.hpp"
#include "formats/text.hpp"

namespace bursar {
namespace {

const std::string* find_named(const NamedValues& values, std::string_view name) {
  const auto found = std::ranges::find(values, name, &NamedValues::value_type::first);
  return found == values.end() ? nullptr : &found->second;
}

std::optional<std::string> copy_named(const NamedValues& values, std::string_view name) {
  const std::string* value = find_named(values, name);
  return value == nullptr ? std::nullopt : std::optional{*value};
}

}  // namespace

std::int64_t named_integer(std::string_view name, std::string_view text) {
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc{} || end != text.end()) {
    throw InputError{fmt::format("{} must be a whole number, not {}", name, in_quotes(text))};
  }
  return number;
}

std::string Request::path() const { return fmt::format("/{}", fmt::join(segments, "/")); }

const std::string& Request::parameter(std::string_view name) const {
  const std::string* value = find_named(parameters, name);
  if (value == nullptr) throw std::logic_error{fmt::format("the route has no placeholder named {}", name)};
  return *value;
}

std::int64_t Request::integer_parameter(std::string_view name) const { return named_integer(name, parameter(name)); }

std::optional<std::string> Request::query(std::string_view name) const { return copy_named(query_values, name); }

std::optional<std::int64_t> Request::integer_query(std::string_view name) const {
  const std::string* value = find_named(query_values, name);
  return value == nullptr ? std::nullopt : std::optional{named_integer(name, *value)};
}

bool Request::flag(std::string_view name) const {
  const std::string* value = find_named(query_values, name);
  if (value == nullptr || *value == "false" || *value == "0") return false;
  if (value->empty() || *value == "true" || *value == "1") return true;
  throw InputError{fmt::format("{} must be true or false, not {}", name, in_quotes(*value))};
}

std::optional<std::string> Request::header(std::string_view lower_case_name) const {
  return copy_named(headers, lower_case_name);
}

void Request::refuse_body() const {
  if (!json().empty()) throw InputError{"this takes no fields, so nothing was done; send no body"};
}

boost::json::object Request::json() const {
  if (body.empty()) return {};
  boost::json::value value = about("the request's body", [this] { return parse_json(body); });
  if (!value.is_object()) throw InputError{"the body is not a JSON object; send one, as in {\"name\": ...}"};
  return std::move(value.get_object());
}

}  // namespace bursar
