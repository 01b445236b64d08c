#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "formats/decoder.hpp"

namespace bursar {

// A file's text in pieces, however it was saved: gzipped or not, in UTF-8, UTF-16 or Windows-1252, with any line
// ending. What comes out is UTF-8, has no byte-order mark and ends its lines with \n.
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
  using Read = std::function<std::string()>;  // The next bytes; none at the end.

  TextSource(std::string name, Read read) : name_(std::move(name)), read_(std::move(read)) {}
  bool fill();
  std::string read_whole_characters();
  void append_with_newlines(std::string_view text);

  std::string name_;
  Read read_;
  bool begun_ = false;
  std::optional<Decoder> decoder_;  // None while all is UTF-8.
  std::string buffer_;
  std::size_t consumed_ = 0;
  std::size_t returns_ = 0;  // How many in a row came last.
};

// All of a small file, as UTF-8.
std::string read_text_file(const std::filesystem::path& path, std::size_t most_bytes = std::size_t{16} << 20U);

}  // namespace bursar
