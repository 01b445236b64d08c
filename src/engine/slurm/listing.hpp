#pragma once

// Reads the `-O` output of squeue and sinfo. Names, comments and reasons may hold any byte, newlines included, so
// each value is ended by a boundary that is new for every listing, and that no user can have put in their text.

#include <fmt/core.h>

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace bursar {

template <typename Row>
struct ListedField {
  std::string_view name;
  void (*read)(Row& row, std::string_view value);  // Slurm's "(null)" and "N/A" arrive as no text.
};

template <typename Row>
std::string listing_format(std::span<const ListedField<Row>> fields, std::string_view boundary) {
  std::string format;
  for (const auto& field : fields) format += fmt::format("{}{}:{}", format.empty() ? "" : ",", field.name, boundary);
  return format;
}

// Empty if the listing is cut short, or has other fields than were asked for.
template <typename Row>
std::optional<std::vector<Row>> read_listing(std::string_view text, std::span<const ListedField<Row>> fields,
                                             std::string_view boundary) {
  std::vector<Row> rows;
  while (!text.empty()) {
    Row& row = rows.emplace_back();
    for (const auto& field : fields) {
      const auto end = text.find(boundary);
      if (end == std::string_view::npos) return std::nullopt;
      const auto value = text.substr(0, end);
      field.read(row, value == "(null)" || value == "N/A" ? std::string_view{} : value);
      text.remove_prefix(end + boundary.size());
    }
    if (!text.starts_with('\n')) return std::nullopt;
    text.remove_prefix(1);
  }
  return rows;
}

}  // namespace bursar
