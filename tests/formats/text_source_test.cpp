#include "formats/text_source.hpp"

#include <gtest/gtest.h>

#include "os/fd.hpp"

namespace bursar {
namespace {

// A file is read in pieces of this size.
constexpr std::size_t kPiece = std::size_t{1} << 16U;

std::string text_of_file(std::string_view bytes) {
  const Fd file = memory_file(bytes);
  return read_text_file("/proc/self/fd/" + std::to_string(file.get()));
}

std::string rows_of_length(std::size_t bytes) {
  std::string rows;
  while (rows.size() < bytes) rows += "the language team,1\n";
  return rows.substr(0, bytes);
}

TEST(TextSource, ReadsACharacterThatTwoPiecesShare) {
  for (std::size_t before = kPiece - 4; before <= kPiece; ++before) {
    const std::string text = rows_of_length(before) + "\U0001F600é\n";
    EXPECT_TRUE(text_of_file(text) == text) << before;
  }
  std::string wide = "\xFF\xFE";
  const std::string rows = rows_of_length(kPiece / 2 - 2);
  for (const char letter : rows) wide += {letter, '\0'};
  EXPECT_TRUE(text_of_file(wide + std::string{"\x3D\xD8\x00\xDE", 4}) == rows + "\U0001F600");
}

TEST(TextSource, LetsAStrayByteSpoilNothingElseOfUtf8) {
  std::string text = rows_of_length(1000);
  for (int row = 0; row < 20; ++row) text += "café,1\n";
  EXPECT_EQ(text_of_file(text + "caf\xC3\n"), text + "caf\uFFFD\n");
}

TEST(TextSource, ReadsAFileWhoseFirstAccentComesLate) {
  const std::string rows = rows_of_length(3 * kPiece - 100);
  EXPECT_TRUE(text_of_file(rows + "café €") == rows + "café €");
  EXPECT_TRUE(text_of_file(rows + "caf\xE9 \x80") == rows + "café €");
}

}  // namespace
}  // namespace bursar
