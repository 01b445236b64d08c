#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace bursar {

// Whether JSON and the store can hold these bytes as they are. Any others go in base64.
bool is_text(std::string_view bytes);

std::string to_base64(std::string_view bytes);
std::optional<std::string> bytes_of_base64(std::string_view text);  // Empty if it is not base64.

}  // namespace bursar
