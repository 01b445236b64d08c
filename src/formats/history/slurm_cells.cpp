#include "formats/history/slurm_cells.hpp"

#include <algorithm>
#include <cstddef>
#include <initializer_list>
#include <set>
#include <utility>

#include "formats/history/history.hpp"
#include "formats/text.hpp"

namespace bursar::history {
namespace {

constexpr std::size_t kMostSparePieces = 500;

bool is_one_of(std::string_view title, std::initializer_list<std::string_view> titles) {
  return std::ranges::find(titles, title) != titles.end();
}

// The place of the quote that closes the one that `text` begins with, if a delimiter or the end follows it.
std::size_t closing_quote(std::string_view text, std::string_view delimiter) {
  std::size_t at = text.find('"', 1);
  while (at != std::string_view::npos && text.substr(at).starts_with("\"\"")) at = text.find('"', at + 2);
  const bool closes =
      at != std::string_view::npos && (at + 1 == text.size() || text.substr(at + 1).starts_with(delimiter));
  return closes ? at : std::string_view::npos;
}

class Joiner {
 public:
  Joiner(std::span<const std::string_view> pieces, std::span<const Looks> columns, bool commas)
      : pieces_{pieces}, columns_{columns}, commas_{commas} {}

  // An earlier column takes as much as it can.
  bool fill(std::size_t piece) {
    const std::size_t column = cells.size();
    if (column == columns_.size()) return piece == pieces_.size();
    if (!tried_.emplace(column, piece).second) return false;
    const std::size_t room = pieces_.size() - piece - (columns_.size() - column - 1);
    const bool anything = columns_[column] == Looks::like_anything;
    const std::size_t least = columns_[column] == Looks::like_tres && commas_ ? tres_width(piece, room) : 1;
    for (std::size_t width = anything ? room : least; width >= least; --width) {
      cells.emplace_back(pieces_[piece].begin(), pieces_[piece + width - 1].end());
      if (fits(cells.back(), columns_[column]) && fill(piece + width)) return true;
      cells.pop_back();
    }
    return false;
  }

  std::vector<std::string_view> cells;

 private:
  // A list of resources ends where a name comes again, which begins the next.
  [[nodiscard]] std::size_t tres_width(std::size_t first, std::size_t room) const {
    std::set<std::string_view> names;
    for (const std::string_view piece : pieces_.subspan(first, room)) {
      if (!piece.contains('=') || !names.insert(piece.substr(0, piece.find('='))).second) break;
    }
    return std::max<std::size_t>(names.size(), 1);
  }

  std::span<const std::string_view> pieces_;
  std::span<const Looks> columns_;
  bool commas_;
  std::set<std::pair<std::size_t, std::size_t>> tried_;
};

}  // namespace

std::string plain_title(std::string_view title) {
  std::string letters = lowercase(title.substr(0, title.find('%')));
  std::erase_if(letters, [](char letter) { return !is_letter(letter); });
  return letters;
}

Looks looks_of(std::string_view plain_title, std::string_view delimiter) {
  const auto is = [&](std::initializer_list<std::string_view> titles) { return is_one_of(plain_title, titles); };
  if (is({"jobid", "jobidraw"})) return Looks::like_an_id;
  if (is({"submit", "eligible", "start", "end"})) return Looks::like_a_time;
  if (is({"nnodes", "allocnodes", "ncpus", "alloccpus", "elapsed", "elapsedraw", "exitcode", "uid", "priority"})) {
    return Looks::like_a_count;
  }
  if (plain_title.contains("tres")) return Looks::like_tres;
  const bool written_by_people =
      plain_title.ends_with("comment") ||
      is({"jobname", "constraints", "submitline", "workdir", "extra", "stdout", "stderr", "descr"});
  const bool holds_delimiter =
      (delimiter == "," && is({"nodelist", "partition", "flags", "licenses", "allocgres", "reqgres"})) ||
      (delimiter == " " && is({"state", "nodelist"}));
  return written_by_people || holds_delimiter ? Looks::like_anything : Looks::like_a_word;
}

bool fits(std::string_view cell, Looks looks) {
  if (looks == Looks::like_anything) return true;
  if (cell.contains('\n')) return false;
  cell = trimmed(cell);
  const bool numeric = !cell.empty() && is_digit(cell.front());
  if (looks == Looks::like_an_id) return numeric && !cell.contains(' ');
  if (looks == Looks::like_a_time) return numeric || cell.contains(':') || is_placeholder(cell);
  if (looks == Looks::like_a_count) return numeric || is_placeholder(cell);
  return looks != Looks::like_tres || cell.empty() || cell.contains('=');
}

void split_pieces(std::string_view line, std::string_view delimiter, std::vector<std::string_view>& pieces) {
  pieces.clear();
  for (;;) {
    const std::size_t quote = line.starts_with('"') ? closing_quote(line, delimiter) : std::string_view::npos;
    const bool quoted = quote != std::string_view::npos;
    const std::size_t end = line.find(delimiter, quoted ? quote : 0);
    pieces.push_back(quoted ? line.substr(1, quote - 1) : line.substr(0, end));
    if (end == std::string_view::npos) return;
    line.remove_prefix(end + delimiter.size());
  }
}

bool join_pieces(std::vector<std::string_view>& pieces, std::span<const Looks> columns, std::string_view delimiter) {
  if (pieces.size() < columns.size() || pieces.size() > columns.size() + kMostSparePieces) return false;
  Joiner joiner{pieces, columns, delimiter == ","};
  if (!joiner.fill(0)) return false;
  pieces = std::move(joiner.cells);
  return true;
}

}  // namespace bursar::history
