#pragma once

#include <optional>

#include "cli/framework/command.hpp"
#include "store/open.hpp"

namespace bursar {

// The store that --database or --state names, if either is given.
inline std::optional<StoreAddress> named_store(const Arguments& arguments) {
  if (!arguments.has("state") && !arguments.has("database")) return std::nullopt;
  return StoreAddress::of(arguments.value("database").value_or(""), arguments.value("state").value_or(""));
}

}  // namespace bursar
