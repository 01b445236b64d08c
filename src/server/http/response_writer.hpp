#pragma once

// The bytes of an HTTP/1.1 answer.

#include <string>
#include <string_view>

#include "server/http/response.hpp"

namespace bursar {

std::string whole_response(const Response& response, bool keep_alive, bool head_only);
std::string continue_response();
std::string upgrade_response(std::string_view protocol);

std::string stream_head(const Response& head, bool chunked);
std::string stream_chunk(std::string_view bytes);
std::string last_stream_chunk();

}  // namespace bursar
