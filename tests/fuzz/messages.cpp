// What other programs send.

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <tuple>

#include "engine/slurm/comment.hpp"
#include "engine/slurm/notation.hpp"
#include "formats/json.hpp"
#include "formats/text.hpp"
#include "server/http/request_reader.hpp"
#include "server/http/response.hpp"
#include "targets.hpp"

namespace bursar {
namespace {

// The first request in the text, when it arrives in pieces of this size.
std::optional<Request> request_in(std::string_view text, std::size_t piece) {
  RequestReader reader{1024};
  std::string received;
  try {
    for (std::size_t sent = 0; sent < text.size(); sent += piece) {
      received += text.substr(sent, piece);
      if (auto request = reader.read(received)) return request;
    }
  } catch (const HttpError& error) {
    check_message(error.what());
  }
  return std::nullopt;
}

}  // namespace

void fuzz_json(std::string_view text) {
  when_read([&] { return parse_json(text); },
            [](const json::value& value) {
              const std::string written = to_text(value);
              require(is_valid_utf8(written), "JSON is written as UTF-8");
              require(to_text(parse_json(to_pretty_text(value))) == to_text(parse_json(written)),
                      "indenting changes no value");
              try_reading([&] { return JsonFields{value}.duration("a"); });
              try_reading([&] { return JsonFields{value}.time("a"); });
              try_reading([&] { return JsonFields{value}.count("a"); });
              try_reading([&] { return JsonFields{value}.integers("a"); });
              try_reading([&] { return JsonFields{value}.text_map("a"); });
            });
}

void fuzz_http(std::string_view text) {
  const std::optional<Request> whole = request_in(text, text.size());
  const std::optional<Request> trickled = request_in(text, 7);
  require(whole.has_value() == trickled.has_value(), "a request is accepted however it arrives");
  if (!whole || !trickled) return;
  const auto parts = [](const Request& request) { return std::tie(request.target, request.headers, request.body); };
  require(parts(*whole) == parts(*trickled), "a request is the same however it arrives");
  require(is_valid_utf8(whole->path()), "a path is text");
  try_reading([&] { return whole->integer_query("limit"); });
  try_reading([&] { return whole->flag("all"); });
  try_reading([&] { return whole->json(); });
}

// A job's owner writes its comment and its constraint, and none of these may throw.
void fuzz_slurm(std::string_view text) {
  numbers_in_ranges(text);
  hosts_in(text);
  require(gpus_in(text).count >= 0 && mebibytes_in(text) >= 0, "no resource is negative");
  meets_constraint(text, {"a", "b"});
  options_in_comment(text);
  read_sbatch_signal(text);
  signal_on_command_line(text);
  const std::string marked = comment_with_reason(text, "waiting for room");
  require(comment_with_reason(marked, "waiting for room") == marked, "a reason replaces the one before");
}

}  // namespace bursar
