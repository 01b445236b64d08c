#pragma once

// A list in one column, as JSON.

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <boost/json/value_from.hpp>
#include <boost/json/value_to.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace bursar {

template <typename T>
std::string list_text(const std::vector<T>& list) {
  return list.empty() ? "[]" : boost::json::serialize(boost::json::value_from(list));
}

template <typename T = std::string>
std::vector<T> list_from(std::string_view text) {
  return text == "[]" ? std::vector<T>{} : boost::json::value_to<std::vector<T>>(boost::json::parse(text));
}

}  // namespace bursar
