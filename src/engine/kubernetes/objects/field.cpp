#include "engine/kubernetes/objects/field.hpp"

#include <algorithm>
#include <chrono>

#include "formats/durations.hpp"
#include "formats/input_error.hpp"
#include "formats/text.hpp"
#include "formats/times.hpp"

namespace bursar::kube {

Field Field::operator[](std::string_view name) const {
  const json::value* found =
      value_ != nullptr && value_->is_object() ? value_->get_object().if_contains(name) : nullptr;
  return found != nullptr ? Field{*found} : Field{};
}

Field Field::at(std::string_view path) const {
  Field found = *this;
  for (const std::string_view name : split(path, '.')) found = found[name];
  return found;
}

std::string_view Field::view() const {
  return value_ != nullptr && value_->is_string() ? std::string_view{value_->get_string()} : std::string_view{};
}

std::optional<std::int64_t> Field::integer() const {
  if (value_ == nullptr || !value_->is_int64()) return std::nullopt;
  return value_->get_int64();
}

std::optional<Duration> Field::seconds() const {
  const std::optional<std::int64_t> count = integer();
  if (!count) return std::nullopt;
  return std::chrono::seconds{std::clamp<std::int64_t>(*count, 0, whole_seconds(kLongestDuration))};
}

std::optional<Time> Field::time() const {
  if (view().empty()) return std::nullopt;
  try {
    return parse_time(view());
  } catch (const InputError&) {
    return std::nullopt;
  }
}

std::vector<Field> Field::items() const {
  if (value_ == nullptr || !value_->is_array()) return {};
  return {value_->get_array().begin(), value_->get_array().end()};
}

std::vector<std::string_view> Field::names() const {
  std::vector<std::string_view> found;
  if (value_ == nullptr || !value_->is_object()) return found;
  for (const auto& member : value_->get_object()) found.emplace_back(member.key());
  return found;
}

Field Field::item_with(std::string_view name, std::string_view text) const {
  const std::vector<Field> all = items();
  const auto found = std::ranges::find(all, text, [&](Field item) { return item[name].view(); });
  return found != all.end() ? *found : Field{};
}

Labels labels_in(Field labels) {
  Labels all;
  for (const std::string_view name : labels.names()) all.emplace(name, labels[name].view());
  return all;
}

json::value& at_path(json::value& root, std::string_view path) {
  json::value* at = &root;
  for (const std::string_view name : split(path, '.'))
    at = &(at->is_object() ? at->get_object() : at->emplace_object())[name];
  return *at;
}

Field true_condition(Field object, std::string_view type) {
  const Field condition = object["status"]["conditions"].item_with("type", type);
  return condition["status"].view() == "True" ? condition : Field{};
}

}  // namespace bursar::kube
