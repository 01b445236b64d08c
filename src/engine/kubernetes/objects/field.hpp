#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/units.hpp"
#include "formats/json.hpp"

namespace bursar::kube {

// managedFields nest as deep as the object that they describe, and then some.
inline constexpr std::size_t kDeepestObject = 256;

// A view of part of an API object, which must outlive it. The API server has validated the object and leaves out
// whatever is empty, so anything absent simply reads as empty: pod["spec"]["nodeName"].text().
class Field {
 public:
  Field() = default;
  explicit Field(const json::value& value) : value_{value.is_null() ? nullptr : &value} {}
  explicit Field(json::value&& value) = delete;

  [[nodiscard]] Field operator[](std::string_view name) const;
  [[nodiscard]] Field at(std::string_view path) const;  // As "spec.template".
  explicit operator bool() const { return value_ != nullptr; }

  [[nodiscard]] std::string_view view() const;
  [[nodiscard]] std::string text() const { return std::string{view()}; }
  [[nodiscard]] bool flag() const { return value_ != nullptr && value_->is_bool() && value_->get_bool(); }
  [[nodiscard]] std::optional<std::int64_t> integer() const;
  [[nodiscard]] std::optional<Duration> seconds() const;
  [[nodiscard]] std::optional<Time> time() const;

  [[nodiscard]] std::vector<Field> items() const;
  [[nodiscard]] std::vector<std::string_view> names() const;
  [[nodiscard]] Field item_with(std::string_view name, std::string_view text) const;  // The first such item.
  [[nodiscard]] json::value copy() const { return value_ != nullptr ? json::value(*value_, {}) : json::value(); }

 private:
  const json::value* value_ = nullptr;
};

using Labels = std::map<std::string, std::string, std::less<>>;
Labels labels_in(Field labels);

// For writing: the value at "spec.template.spec", with the objects on the way made as needed.
json::value& at_path(json::value& root, std::string_view path);

// The object's condition of this type, if it is true.
Field true_condition(Field object, std::string_view type);

}  // namespace bursar::kube
