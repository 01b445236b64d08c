#include "formats/text_source.hpp"

#include <fmt/format.h>
#include <unistd.h>
#include <zlib.h>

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
  std::string piece = read_whole_characters();
  if (piece.empty()) return false;
  const bool first = !std::exchange(begun_, true);
  if (first && (piece.starts_with("PK\x03\x04") || piece.starts_with("\xD0\xCF\x11\xE0"))) {
    throw InputError(fmt::format("{} is a workbook or an archive, not text; save it as CSV", name_));
  }
  if (!decoder_ && (piece.contains('\0') || !is_valid_utf8(piece))) decoder_.emplace(piece, name_);
  if (decoder_) piece = decoder_->decode(piece);
  while (first && piece.starts_with("\uFEFF")) piece.erase(0, 3);
  buffer_.erase(0, std::exchange(consumed_, 0));
  append_with_newlines(piece);
  return true;
}

// A piece that ended inside a character would not be UTF-8.
std::string TextSource::read_whole_characters() {
  std::string bytes = read_();
  while (!bytes.empty() && static_cast<unsigned char>(bytes.back()) >= 0x80 && bytes.size() < kLongestLine) {
    const std::string more = read_();
    if (more.empty()) break;
    bytes += more;
  }
  return bytes;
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

std::string read_text_file(const std::filesystem::path& path, std::size_t most_bytes) {
  TextSource source = TextSource::open(path);
  const std::string_view text = source.peek(most_bytes + 1);
  if (text.size() > most_bytes) {
    throw InputError(fmt::format("{} has over {} bytes; check that it is the right file", source.name(), most_bytes));
  }
  return std::string{text};
}

}  // namespace bursar
