#include "formats/history/slurm_table.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "formats/input_error.hpp"
#include "formats/text.hpp"

namespace bursar::history {
namespace {

constexpr std::size_t kBytesSearched = std::size_t{1} << 16U;
constexpr std::size_t kLinesSearched = 50;
constexpr std::size_t kMostLinesOfRow = 100;

bool is_rule(std::string_view line) { return line.contains("--") && line.find_first_not_of("- ") == std::string::npos; }

// The usual ones, and every run of punctuation in the line.
std::set<std::string, std::less<>> possible_delimiters(std::string_view line) {
  std::set<std::string, std::less<>> found{"|", ",", ";", "\t", " "};
  std::string run;
  for (const char letter : line) {
    if (!is_letter(letter) && !is_digit(letter) && letter != '"' && letter != ' ') {
      run += letter;
    } else if (!run.empty()) {
      found.insert(std::exchange(run, {}));
    }
  }
  return found;
}

}  // namespace

SlurmTable::SlurmTable(TextSource source, Layout layout) : source_{std::move(source)}, layout_{std::move(layout)} {
  const std::string_view beginning = source_.peek(kBytesSearched);
  if (trimmed(beginning).empty()) refuse("the file is empty");
  std::vector<std::string_view> lines = split(beginning, '\n');
  lines.resize(std::min(lines.size(), kLinesSearched));
  if (!find_header(lines)) use_fields(lines);
  std::string_view skipped;
  for (std::size_t line = 0; line < lines_read_; ++line) source_.next_line(skipped);
}

std::size_t SlurmTable::titles_known(std::string_view line, std::string_view delimiter) const {
  std::vector<std::string_view> pieces;
  split_pieces(line, delimiter, pieces);
  return static_cast<std::size_t>(std::ranges::count_if(pieces, [&](std::string_view piece) {
    return std::ranges::none_of(piece, is_digit) && std::ranges::count(layout_.known_titles, plain_title(piece)) > 0;
  }));
}

bool SlurmTable::find_header(std::span<const std::string_view> lines) {
  std::size_t most_known = 1;
  std::string best;
  for (std::size_t line = 0; line < lines.size(); ++line) {
    const bool ruled = line + 1 < lines.size() && is_rule(lines[line + 1]);
    for (const std::string& delimiter : possible_delimiters(lines[line])) {
      // A sentence, or the command itself, may name the columns too.
      const bool prose = (delimiter == " " && !ruled) || lines[line].contains(" -");
      const std::size_t known = prose ? 0 : titles_known(lines[line], delimiter);
      if (known < most_known || (known == most_known && (lines_read_ != line + 1 || delimiter.size() < best.size()))) {
        continue;
      }
      most_known = known;
      best = delimiter;
      lines_read_ = line + 1;
    }
  }
  if (lines_read_ == 0) return false;
  row_line_ = lines_read_;
  const std::string_view header = lines[lines_read_ - 1];
  header_lines_.emplace_back(header);
  if (layout_.delimiter.empty()) layout_.delimiter = best;
  if (best == " ") {
    const std::string_view rule = lines[lines_read_++];
    header_lines_.emplace_back(rule);
    for (std::size_t at = rule.find('-'); at != std::string_view::npos; at = rule.find('-', at + spans_.back().width)) {
      spans_.push_back({.begin = at, .width = std::min(rule.find(' ', at), rule.size()) - at});
    }
    cut_by_width(header);
  } else {
    split_pieces(header, layout_.delimiter, cells_);
  }
  set_titles(cells_);
  return true;
}

void SlurmTable::use_fields(std::span<const std::string_view> lines) {
  if (layout_.fields.empty()) {
    refuse(layout_.takes_fields ? "no line names the columns, so list them in --fields" : "no line names the columns");
  }
  std::vector<std::string_view> titles{layout_.fields.begin(), layout_.fields.end()};
  const std::string given = layout_.delimiter;
  for (const std::string_view line : lines) {
    for (const std::string_view delimiter : {"|", "\t", ";", ","}) {
      layout_.delimiter = given.empty() ? delimiter : given;
      split_pieces(line, layout_.delimiter, cells_);
      const bool closed = cells_.size() == titles.size() + 1 && cells_.back().empty();  // By -p.
      if (closed) cells_.pop_back();
      set_titles(titles);
      if ((cells_.size() > titles.size() && layout_.delimiter != ",") ||
          !join_pieces(cells_, looks_, layout_.delimiter)) {
        continue;
      }
      if (closed) titles.emplace_back();
      set_titles(titles);
      return;
    }
  }
  refuse(fmt::format("no line has the {} of --fields, so check them or give --delimiter",
                     counted(titles.size(), "column")));
}

void SlurmTable::set_titles(std::span<const std::string_view> titles) {
  titles_.clear();
  looks_.clear();
  for (const std::string_view title : titles) {
    looks_.push_back(looks_of(titles_.emplace_back(plain_title(title)), layout_.delimiter));
  }
}

SlurmTable::Column SlurmTable::column(std::initializer_list<std::string_view> plain_titles) const {
  for (const std::string_view title : plain_titles) {
    const auto found = std::ranges::find(titles_, title);
    if (found != titles_.end()) return static_cast<std::size_t>(found - titles_.begin());
  }
  return std::nullopt;
}

void SlurmTable::cut_by_width(std::string_view line) {
  cells_.clear();
  for (const Span& span : spans_) cells_.push_back(line.substr(std::min(span.begin, line.size()), span.width));
}

bool SlurmTable::take_line(std::string_view line) {
  if (!spans_.empty()) {
    cut_by_width(line);
    return true;
  }
  split_pieces(line, layout_.delimiter, cells_);
  // The end of a broken row may have the right number of pieces by chance.
  return (cells_.size() == looks_.size() && fragments_.empty()) || join_pieces(cells_, looks_, layout_.delimiter);
}

// What follows a newline in the last column is the rest of a row that is already read.
void SlurmTable::drop_fragments(std::size_t count, const std::function<void(std::size_t)>& broken) {
  const std::size_t last = looks_.size() - (titles_.back().empty() ? 2 : 1);
  for (const Fragment& fragment : std::span{fragments_}.first(count)) {
    const std::string_view rest = std::string_view{fragments_text_}.substr(fragment.offset);
    const std::string_view text = rest.substr(0, rest.find('\n'));
    const bool note =
        text.starts_with('#') || text.starts_with("sacct: ") || trimmed(text).empty() || text.starts_with("```");
    const bool tail = looks_[last] == Looks::like_anything && !text.contains(layout_.delimiter);
    if (!note && !tail) broken(fragment.line);
  }
  fragments_.clear();
}

bool SlurmTable::take_fragment(std::string_view line, const std::function<void(std::size_t)>& broken) {
  if (fragments_.size() == kMostLinesOfRow) drop_fragments(fragments_.size(), broken);
  if (fragments_.empty() && trimmed(line).empty()) return false;
  if (fragments_.empty()) fragments_text_.clear();
  fragments_text_ += '\n';
  fragments_.push_back({.line = lines_read_, .offset = fragments_text_.size()});
  fragments_text_ += line;
  for (std::size_t first = 0; first + 1 < fragments_.size(); ++first) {
    split_pieces(std::string_view{fragments_text_}.substr(fragments_[first].offset), layout_.delimiter, cells_);
    if (cells_.size() < looks_.size()) break;
    if (!join_pieces(cells_, looks_, layout_.delimiter)) continue;
    row_line_ = fragments_[first].line;
    drop_fragments(first, broken);
    return true;
  }
  return false;
}

bool SlurmTable::next(const std::function<void(std::size_t)>& broken) {
  std::string_view line;
  while (source_.next_line(line)) {
    row_line_ = ++lines_read_;
    if (std::ranges::count(header_lines_, line) > 0) continue;
    if (take_line(line)) {
      drop_fragments(fragments_.size(), broken);
      if (!std::ranges::all_of(cells_, [](std::string_view cell) { return trimmed(cell).empty(); })) return true;
    } else if (take_fragment(line, broken)) {
      return true;
    }
  }
  drop_fragments(fragments_.size(), broken);
  return false;
}

std::string_view SlurmTable::whole_or_cut(Column column) const { return column ? trimmed(cells_[*column]) : ""; }

std::string_view SlurmTable::cell(Column column) const {
  const std::string_view text = whole_or_cut(column);
  if (!spans_.empty() && text.ends_with('+')) {
    refuse(fmt::format("{} was cut short to fit its column", in_quotes(text)));
  }
  return text;
}

std::size_t SlurmTable::indentation(Column column) const { return column ? cells_[*column].find_first_not_of(' ') : 0; }

void SlurmTable::refuse(std::string_view cause) const {
  throw InputError{fmt::format("{}:{}: {}; {}", source_.name(), row_line_, cause, layout_.command)};
}

}  // namespace bursar::history
