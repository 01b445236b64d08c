#include "server/http/paging.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/json/object.hpp>
#include <utility>

#include "formats/input_error.hpp"

namespace bursar {

std::optional<std::int64_t> Page::integer_after() const {
  return after ? std::optional{named_integer("after", *after)} : std::nullopt;
}

Page requested_page(const Request& request) {
  Page page{.after = request.query("after")};
  if (page.after == "") page.after.reset();
  if (const auto limit = request.integer_query("limit")) {
    if (*limit < 1) throw InputError{fmt::format("limit must be from 1 to {}, not {}", Page::kMaxLimit, *limit)};
    page.limit = std::min(static_cast<std::size_t>(*limit), Page::kMaxLimit);
  }
  return page;
}

Response page_response(boost::json::array items, const std::optional<std::string>& next) {
  boost::json::value body(boost::json::object_kind, items.storage());
  body.get_object()["items"] = std::move(items);
  body.get_object()["next"] = next ? boost::json::value(*next) : boost::json::value();
  return json_response(body);
}

Response page_of(boost::json::array all, const Page& page) {
  const std::int64_t position = page.integer_after().value_or(0);
  if (position < 0) throw InputError{"after must be the \"next\" of an earlier page"};
  const std::size_t first = std::min(static_cast<std::size_t>(position), all.size());
  const std::size_t end = std::min(first + page.limit, all.size());
  const auto next = end < all.size() ? std::optional{std::to_string(end)} : std::nullopt;
  all.resize(end);
  all.erase(all.begin(), all.begin() + first);
  return page_response(std::move(all), next);
}

}  // namespace bursar
