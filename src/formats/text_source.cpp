#include "formats/text_source.hpp"

#include <fmt/format.h>
#include <unistd.h>
#include <zlib.h>

#include <array>
#include <cerrno>
#include <memory>
#include <system_error>
#include <utility>

#include "formats/input_error.hpp"
#include "formats/text.hpp"

namespace bursar {
namespace {

constexpr std::size_t kPieceBytes = std::size_t{1} << 16U;
constexpr std::size_t kLongestLine = std::size_t{16} << 20U;

// Where Windows-1252 differs from Latin-1: 0x80 to 0x9F.
constexpr std::u32string_view kWindowsLetters = U"€\uFFFD‚ƒ„…†‡ˆ‰Š‹Œ\uFFFDŽ\uFFFD\uFFFD‘’“”•–—˜™š›œ\uFFFDžŸ";

std::string read_piece(gzFile file, const std::string& name) {
  std::string piece(kPieceBytes, '\0');
  const int read = gzread(file, piece.data(), kPieceBytes);
  int error = Z_OK;
  gzerror(file, &error);
  if (error == Z_ERRNO) {
    throw InputError(fmt::format("cannot read {}: {}; name a file", name, std::generic_category().message(errno)));
  }
  if (read < 0 || error != Z_OK)
    throw InputError(fmt::format("{} is a damaged or cut-off gzip file; copy it again", name));
  piece.resize(static_cast<std::size_t>(read));
  return piece;
}

}  // namespace

TextSource TextSource::open(const std::filesystem::path& path) {
  const bool standard_input = path == "-";
  std::string name = standard_input ? "standard input" : terminal_safe(path.string());
  gzFile opened = standard_input ? gzdopen(dup(STDIN_FILENO), "rb") : gzopen(path.c_str(), "rbe");
  if (opened == nullptr) {
    throw InputError(fmt::format("cannot read {}: {}; check the path", name, std::generic_category().message(errno)));
  }
  const std::shared_ptr<gzFile_s> file{opened, gzclose};
  return {name, [file, name] { return read_piece(file.get(), name); }};
}

TextSource TextSource::from_memory(std::string bytes, std::string name) {
  return {std::move(name), [left = std::move(bytes)]() mutable { return std::exchange(left, {}); }};
}

std::string_view TextSource::peek(std::size_t bytes) {
  while (buffer_.size() - consumed_ < bytes && fill()) {
  }
  return std::string_view{buffer_}.substr(consumed_);
}

void TextSource::skip(std::size_t bytes) { consumed_ = std::min(buffer_.size(), consumed_ + bytes); }

std::string_view TextSource::next_piece() {
  const std::string_view piece = peek(1);
  skip(piece.size());
  return piece;
}

bool TextSource::next_line(std::string_view& line) {
  std::string_view ahead = peek(1);
  std::size_t end = ahead.find('\n');
  while (end == std::string_view::npos) {
    const std::size_t searched = ahead.size();
    if (searched > kLongestLine) throw InputError(fmt::format("{} has a line of over 16 MiB; check the file", name_));
    ahead = peek(searched + 1);
    end = ahead.size() == searched ? searched : ahead.find('\n', searched);
  }
  line = ahead.substr(0, end);
  skip(end + 1);
  return !ahead.empty();
}

bool TextSource::fill() {
  std::string bytes = read_();
  if (bytes.empty()) return false;
  buffer_.erase(0, std::exchange(consumed_, 0));
  if (encoding_ == Encoding::undecided) decide_encoding(bytes);
  append_with_newlines(encoding_ == Encoding::utf8 ? bytes : from_utf16(bytes));
  return true;
}

void TextSource::decide_encoding(std::string& bytes) {
  if (bytes.starts_with("PK\x03\x04") || bytes.starts_with("\xD0\xCF\x11\xE0")) {
    throw InputError(fmt::format("{} is a workbook or an archive, not text; save it as CSV", name_));
  }
  // With no mark, UTF-16 shows in the zero half of its first letter.
  const bool little = bytes.starts_with("\xFF\xFE");
  const bool big = bytes.starts_with("\xFE\xFF");
  encoding_ = Encoding::utf8;
  if (little || (bytes.size() > 1 && bytes[0] != 0 && bytes[1] == 0)) encoding_ = Encoding::utf16_little;
  if (big || (bytes.size() > 1 && bytes[0] == 0 && bytes[1] != 0)) encoding_ = Encoding::utf16_big;
  if (little || big) bytes.erase(0, 2);
  while (bytes.starts_with("\uFEFF")) bytes.erase(0, 3);
}

std::string TextSource::from_utf16(std::string_view bytes) {
  const std::string all = std::exchange(half_character_, {}).append(bytes);
  const std::size_t low = encoding_ == Encoding::utf16_little ? 0 : 1;
  const auto unit_at = [&](std::size_t at) {
    return char32_t{static_cast<unsigned char>(all[at + 1 - low])} << 8U | static_cast<unsigned char>(all[at + low]);
  };
  std::string text;
  std::size_t at = 0;
  for (; at + 2 <= all.size(); at += 2) {
    char32_t point = unit_at(at);
    if ((point & 0xFC00U) == 0xD800) {
      if (at + 4 > all.size()) break;
      if ((unit_at(at + 2) & 0xFC00U) == 0xDC00) {
        at += 2;
        point = 0x10000 + ((point & 0x3FFU) << 10U | (unit_at(at) & 0x3FFU));
      }
    }
    append_utf8(text, point >= 0xD800 && point <= 0xDFFF ? 0xFFFD : point);
  }
  half_character_ = all.substr(at);
  return text;
}

// CRLF, a lone CR and the CRCRLF of a file converted twice each become one \n.
void TextSource::append_with_newlines(std::string_view text) {
  if (returns_ == 0 && !text.contains('\r')) {
    buffer_ += text;
    return;
  }
  for (const char letter : text) {
    if (letter == '\r') {
      if (returns_++ == 0) buffer_ += '\n';
      continue;
    }
    const std::size_t returns = std::exchange(returns_, 0);
    if (returns > 0 && letter == '\n') continue;
    if (returns > 1) buffer_.append(returns - 1, '\n');
    buffer_ += letter;
  }
}

std::string as_utf8(std::string_view text) {
  if (is_valid_utf8(text)) return std::string{text};
  std::string converted;
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    append_utf8(converted, byte >= 0x80 && byte < 0xA0 ? kWindowsLetters[byte - 0x80U] : char32_t{byte});
  }
  return converted;
}

std::string read_text_file(const std::filesystem::path& path, std::size_t most_bytes) {
  TextSource source = TextSource::open(path);
  const std::string_view text = source.peek(most_bytes + 1);
  if (text.size() > most_bytes) {
    throw InputError(fmt::format("{} has over {} bytes; check that it is the right file", source.name(), most_bytes));
  }
  return as_utf8(text);
}

}  // namespace bursar
