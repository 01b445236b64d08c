#pragma once

#include <string_view>

namespace bursar {

// The release and the commit that this program was built from: "0.1.0 (3f2a9c1d04be)".
std::string_view version_text();

}  // namespace bursar
