#include "formats/base64.hpp"

#include <boost/beast/core/detail/base64.hpp>

#include "formats/text.hpp"

namespace bursar {

namespace base64 = boost::beast::detail::base64;

bool is_text(std::string_view bytes) { return is_valid_utf8(bytes) && !bytes.contains('\0'); }

std::string to_base64(std::string_view bytes) {
  std::string text(base64::encoded_size(bytes.size()), '\0');
  text.resize(base64::encode(text.data(), bytes.data(), bytes.size()));
  return text;
}

std::optional<std::string> bytes_of_base64(std::string_view text) {
  std::string bytes(text.size(), '\0');
  const auto [written, read] = base64::decode(bytes.data(), text.data(), text.size());
  if (text.size() % 4 != 0 || text.find_first_not_of('=', read) != std::string_view::npos) return std::nullopt;
  bytes.resize(written);
  return bytes;
}

}  // namespace bursar
