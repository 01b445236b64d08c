#pragma once

#include <string_view>

#include "server/http/request.hpp"

namespace bursar {

// Whether a browser sent this for another site's page, and it could change something.
// bursar sets no cookie, but a sign-on proxy does, and the browser attaches that to any site's requests.
bool is_cross_site_change(const Request& request, std::string_view public_url);

}  // namespace bursar
