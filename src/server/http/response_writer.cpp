#include "server/http/response_writer.hpp"

#include <algorithm>
#include <boost/beast/core/buffers_to_string.hpp>
#include <boost/beast/http/chunk_encode.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/serializer.hpp>
#include <utility>

namespace bursar {
namespace {

namespace http = boost::beast::http;
using Head = http::response<http::empty_body>;

constexpr unsigned kHttp11 = 11;

std::string serialized(const Head& head) {
  http::response_serializer<http::empty_body> serializer{head};
  serializer.split(true);
  std::string bytes;
  boost::beast::error_code error;  // A head alone cannot fail.
  serializer.next(error,
                  [&](auto& /*error*/, const auto& buffers) { bytes = boost::beast::buffers_to_string(buffers); });
  return bytes;
}

Head head_of(const Response& response, bool keep_alive) {
  Head head{static_cast<http::status>(std::to_underlying(response.status)), kHttp11};
  if (!response.content_type.empty()) head.set(http::field::content_type, response.content_type);
  for (auto [name, value] : response.headers) {
    std::ranges::replace_if(value, [](unsigned char byte) { return byte < ' '; }, ' ');  // Beast would send them.
    head.insert(name, value);
  }
  if (head.count(http::field::cache_control) == 0) head.set(http::field::cache_control, "no-store");
  head.set("X-Content-Type-Options", "nosniff");
  head.keep_alive(keep_alive);
  return head;
}

}  // namespace

std::string whole_response(const Response& response, bool keep_alive, bool head_only) {
  Head head = head_of(response, keep_alive);
  const bool has_body = response.status != HttpStatus::no_content && response.status != HttpStatus::not_modified;
  if (has_body) head.content_length(response.body.size());
  return has_body && !head_only ? serialized(head) + response.body : serialized(head);
}

std::string continue_response() { return serialized({http::status::continue_, kHttp11}); }

std::string upgrade_response(std::string_view protocol) {
  Head head{http::status::switching_protocols, kHttp11};
  head.set(http::field::connection, "Upgrade");
  head.set(http::field::upgrade, protocol);
  return serialized(head);
}

std::string stream_head(const Response& head, bool chunked) {
  Head message = head_of(head, false);
  message.chunked(chunked);
  message.set("X-Accel-Buffering", "no");  // Or nginx would hold a live stream back.
  return serialized(message);
}

std::string stream_chunk(std::string_view bytes) {
  return boost::beast::buffers_to_string(http::make_chunk(boost::asio::buffer(bytes)));
}

std::string last_stream_chunk() { return boost::beast::buffers_to_string(http::make_chunk_last()); }

}  // namespace bursar
