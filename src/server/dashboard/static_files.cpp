#include "server/dashboard/static_files.hpp"

#include <fmt/format.h>

#include <string>
#include <string_view>

#include "pages/bundle.hpp"
#include "server/http/router.hpp"

namespace bursar {
namespace {

// Only the dashboard's own files load, no other site may frame it, and the browser refuses to make markup of a string.
constexpr std::string_view kSecurityPolicy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; font-src data:; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; "
    "trusted-types 'none'";

// A browser keeps its copy but asks each time, so an upgrade shows at once.
Response file_response(const Request& request, std::string_view type, std::string_view content) {
  const std::string tag = fmt::format("\"{}\"", kBundle.digest);
  const bool unchanged = request.header("if-none-match").value_or("").contains(tag);
  return {.status = unchanged ? HttpStatus::not_modified : HttpStatus::ok,
          .content_type = fmt::format("{}; charset=utf-8", type),
          .body = std::string{unchanged ? "" : content},
          .headers = {{"ETag", tag},
                      {"Cache-Control", "no-cache"},
                      {"Content-Security-Policy", std::string{kSecurityPolicy}},
                      {"Cross-Origin-Opener-Policy", "same-origin"},
                      {"Referrer-Policy", "no-referrer"}}};
}

Response asset_response(const Request& request) {
  const std::string& name = request.parameter("name");
  if (name == "dashboard.js") return file_response(request, "text/javascript", kBundle.dashboard_script);
  if (name == "dashboard.css") return file_response(request, "text/css", kBundle.dashboard_style);
  if (name == "icon.svg") return file_response(request, "image/svg+xml", kBundle.icon);
  throw HttpError{HttpStatus::not_found, "the dashboard has no such file; reload the page"};
}

}  // namespace

void install_static_files(Router& router) {
  router.get("/", Allow::anyone, [](const Request& request, const Reply& reply) {
    reply.send(file_response(request, "text/html", kBundle.dashboard_html));
  });
  router.get("/assets/{name}", Allow::anyone,
             [](const Request& request, const Reply& reply) { reply.send(asset_response(request)); });
}

}  // namespace bursar
