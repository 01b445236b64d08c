#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>

#include "formats/input_error.hpp"

namespace bursar {

// Each text with what it must be read as.
template <typename Value>
using Readings = std::initializer_list<std::pair<std::string_view, Value>>;

template <typename Read>
std::string refusal_of(const Read& read) {
  try {
    static_cast<void>(read());
  } catch (const InputError& error) {
    return error.what();
  }
  return "(it was accepted)";
}

}  // namespace bursar
