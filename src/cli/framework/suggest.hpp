#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace bursar {

// The known word that `typed` is most likely a slip for, if any is near enough.
std::optional<std::string> closest_word(std::string_view typed, std::span<const std::string> known);

}  // namespace bursar
