#pragma once

#include <string_view>

namespace bursar {

// docs/openapi.yaml, as the build embedded it.
std::string_view openapi_text();

}  // namespace bursar
