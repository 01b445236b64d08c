#pragma once

#include <concepts>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

namespace bursar {

// A text or a list that most of its many holders leave empty. Until it is set, it takes the room of one pointer.
template <typename T>
class Boxed {
 public:
  Boxed() = default;
  Boxed(const Boxed& other) : value_{other.value_ ? std::make_unique<const T>(*other.value_) : nullptr} {}
  Boxed(Boxed&&) noexcept = default;
  Boxed& operator=(Boxed other) noexcept {
    value_ = std::move(other.value_);
    return *this;
  }
  ~Boxed() = default;

  // NOLINTBEGIN(google-explicit-constructor): it stands in for a T.
  Boxed(T value) : value_{value.empty() ? nullptr : std::make_unique<const T>(std::move(value))} {}
  operator const T&() const { return get(); }
  operator std::string_view() const
    requires std::same_as<T, std::string>
  {
    return get();
  }
  // NOLINTEND(google-explicit-constructor)

  [[nodiscard]] const T& get() const { return value_ ? *value_ : kEmpty; }
  [[nodiscard]] bool empty() const { return value_ == nullptr; }
  bool operator==(const Boxed& other) const { return get() == other.get(); }

 private:
  static inline const T kEmpty{};

  std::unique_ptr<const T> value_;
};

}  // namespace bursar
