#include "server/http/response.hpp"

#include <boost/beast/http/status.hpp>
#include <boost/json/object.hpp>
#include <utility>

#include "formats/input_error.hpp"
#include "formats/json.hpp"
#include "os/log.hpp"
#include "server/base/denied.hpp"

namespace bursar {
namespace {

HttpStatus status_of(Denial denial) {
  switch (denial) {
    case Denial::forbidden:
      return HttpStatus::forbidden;
    case Denial::not_found:
      return HttpStatus::not_found;
    case Denial::conflict:
      return HttpStatus::conflict;
    case Denial::unavailable:
      return HttpStatus::unavailable;
  }
  std::unreachable();
}

}  // namespace

std::string_view status_phrase(HttpStatus status) {
  return boost::beast::http::obsolete_reason(boost::beast::http::int_to_status(std::to_underlying(status)));
}

Response json_response(const boost::json::value& body, HttpStatus status) {
  return {.status = status, .content_type = "application/json", .body = to_text(body) + '\n'};
}

Response text_response(std::string body, std::string content_type) {
  return {.content_type = std::move(content_type), .body = std::move(body)};
}

Response problem_response(HttpStatus status, const std::string& detail) {
  const boost::json::object problem{
      {"title", std::string{status_phrase(status)}}, {"status", std::to_underlying(status)}, {"detail", detail}};
  Response response = json_response(problem, status);
  response.content_type = "application/problem+json";
  if (status == HttpStatus::unauthorized) response.headers.emplace_back("WWW-Authenticate", "Bearer realm=\"bursar\"");
  if (status == HttpStatus::too_many_requests || status == HttpStatus::unavailable) {
    response.headers.emplace_back("Retry-After", "1");
  }
  return response;
}

Response problem_response(const std::exception_ptr& thrown) {
  try {
    std::rethrow_exception(thrown);
  } catch (const HttpError& error) {
    return problem_response(error.status(), error.what());
  } catch (const Denied& denied) {
    return problem_response(status_of(denied.why()), denied.what());
  } catch (const InputError& error) {
    return problem_response(HttpStatus::bad_request, error.what());
  } catch (const std::exception& failure) {
    log_error("a request failed: {}", failure.what());
    return problem_response(HttpStatus::internal_error, "the server failed to answer; its log has the cause");
  }
}

}  // namespace bursar
