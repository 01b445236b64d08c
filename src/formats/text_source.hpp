#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

namespace bursar {

// A file's text in pieces, however it was saved: gzipped or not, UTF-8 or UTF-16, with any line ending. What comes
// out has no byte-order mark and ends its lines with \n. Bytes that are not UTF-8 are left for `as_utf8`.
class TextSource {
 public:
  static TextSource open(const std::filesystem::path& path);  // "-" is standard input.
  static TextSource from_memory(std::string bytes, std::string name);

  [[nodiscard]] const std::string& name() const { return name_; }

  // At least `bytes` of what comes next, unless the text ends sooner. It is not consumed.
  std::string_view peek(std::size_t bytes);
  void skip(std::size_t bytes);  // Of those peeked at.

  // Views stay valid until the next call. Both are empty or false only at the end.
  std::string_view next_piece();
  bool next_line(std::string_view& line);

 private:
  enum class Encoding : std::uint8_t { undecided, utf8, utf16_little, utf16_big };
  using Read = std::function<std::string()>;  // The next bytes; none at the end.

  TextSource(std::string name, Read read) : name_(std::move(name)), read_(std::move(read)) {}
  bool fill();
  void decide_encoding(std::string& bytes);
  std::string from_utf16(std::string_view bytes);
  void append_with_newlines(std::string_view text);

  std::string name_;
  Read read_;
  Encoding encoding_ = Encoding::undecided;
  std::string buffer_;
  std::size_t consumed_ = 0;
  std::string half_character_;
  std::size_t returns_ = 0;  // How many in a row came last.
};

// The text itself if it is UTF-8, else read as Windows-1252, which is what spreadsheets write by default.
std::string as_utf8(std::string_view text);

// All of a small file, as UTF-8.
std::string read_text_file(const std::filesystem::path& path, std::size_t most_bytes = std::size_t{16} << 20U);

}  // namespace bursar
