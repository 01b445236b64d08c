#include "server/access/cross_site.hpp"

#include <string>

namespace bursar {

bool is_cross_site_change(const Request& request, std::string_view public_url) {
  const bool only_reads = (request.method == "GET" || request.method == "HEAD") && !request.header("upgrade");
  if (only_reads) return false;  // The answer carries no CORS header, so the other site cannot read it.

  // Browsers set both of these headers themselves, and no page can forge them. Other programs send neither.
  if (const auto site = request.header("sec-fetch-site")) return *site != "same-origin" && *site != "none";
  const auto origin = request.header("origin");
  if (!origin) return false;
  const std::string host = request.header("host").value_or("");
  const bool is_public = origin->contains("://") && (std::string{public_url} + '/').starts_with(*origin + '/');
  return !is_public && *origin != "https://" + host && *origin != "http://" + host;
}

}  // namespace bursar
