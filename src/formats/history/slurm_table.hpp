#pragma once

#include <cstddef>
#include <functional>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "formats/history/slurm_cells.hpp"
#include "formats/text_source.hpp"

namespace bursar::history {

// Streams what sacct, sacctmgr or sshare printed: delimited, or in columns of a fixed width.
class SlurmTable {
 public:
  using Column = std::optional<std::size_t>;

  struct Layout {
    std::span<const std::string_view> known_titles;  // Plain ones, by which the header is found.
    std::string_view command;                        // What to run, when the file will not do.
    std::vector<std::string> fields;                 // For a file with no header.
    bool takes_fields = false;
    std::string delimiter;  // Found, if it is not given.
  };

  SlurmTable(TextSource source, Layout layout);

  [[nodiscard]] Column column(std::initializer_list<std::string_view> plain_titles) const;  // The first that it has.

  // Calls `broken` with the line of each piece of text on the way that is no row.
  bool next(const std::function<void(std::size_t)>& broken);
  [[nodiscard]] std::string_view cell(Column column) const;  // Refuses one that Slurm cut short.
  [[nodiscard]] std::string_view whole_or_cut(Column column) const;
  [[nodiscard]] std::size_t indentation(Column column) const;
  [[nodiscard]] std::size_t line() const { return row_line_; }

  [[noreturn]] void refuse(std::string_view cause) const;  // Adds the place and the command.

 private:
  struct Span {
    std::size_t begin = 0;
    std::size_t width = 0;
  };
  struct Fragment {
    std::size_t line = 0;
    std::size_t offset = 0;  // In fragments_text_.
  };

  bool find_header(std::span<const std::string_view> lines);
  void use_fields(std::span<const std::string_view> lines);
  [[nodiscard]] std::size_t titles_known(std::string_view line, std::string_view delimiter) const;
  void set_titles(std::span<const std::string_view> titles);
  void cut_by_width(std::string_view line);
  bool take_line(std::string_view line);
  bool take_fragment(std::string_view line, const std::function<void(std::size_t)>& broken);
  void drop_fragments(std::size_t count, const std::function<void(std::size_t)>& broken);

  TextSource source_;
  Layout layout_;
  std::vector<std::string> titles_;
  std::vector<Looks> looks_;
  std::vector<Span> spans_;  // Only for a fixed width.
  std::vector<std::string> header_lines_;

  std::size_t lines_read_ = 0;
  std::size_t row_line_ = 1;
  std::vector<std::string_view> cells_;
  std::vector<Fragment> fragments_;  // Lines that are no row alone, since a name may hold a newline.
  std::string fragments_text_;
};

}  // namespace bursar::history
