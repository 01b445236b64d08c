#pragma once

#include <boost/json/array.hpp>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "server/http/request.hpp"
#include "server/http/response.hpp"

namespace bursar {

// A listing takes ?limit=N&after=CURSOR and answers {"items": [...], "next": CURSOR or null}.
// The cursor is text that only the route understands, usually the key of the page's last item.
struct Page {
  static constexpr std::size_t kDefaultLimit = 1000;
  static constexpr std::size_t kMaxLimit = 10'000;

  std::size_t limit = kDefaultLimit;
  std::optional<std::string> after;

  [[nodiscard]] std::optional<std::int64_t> integer_after() const;
};

Page requested_page(const Request& request);
Response page_response(boost::json::array items, const std::optional<std::string>& next);

// One page of a listing that is small enough to build whole. The cursor is a position.
Response page_of(boost::json::array all, const Page& page);

}  // namespace bursar
