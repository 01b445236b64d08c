#include "cli/framework/suggest.hpp"

#include <algorithm>
#include <vector>

namespace bursar {
namespace {

// Counts the letters added, dropped, changed or swapped with a neighbour.
std::size_t slips_between(std::string_view from, std::string_view to) {
  std::vector slips(from.size() + 1, std::vector<std::size_t>(to.size() + 1));
  for (std::size_t i = 0; i <= from.size(); ++i) {
    for (std::size_t j = 0; j <= to.size(); ++j) {
      if (i == 0 || j == 0) {
        slips[i][j] = i + j;
        continue;
      }
      const std::size_t changed = slips[i - 1][j - 1] + (from[i - 1] == to[j - 1] ? 0 : 1);
      slips[i][j] = std::min({slips[i - 1][j] + 1, slips[i][j - 1] + 1, changed});
      if (i > 1 && j > 1 && from[i - 1] == to[j - 2] && from[i - 2] == to[j - 1]) {
        slips[i][j] = std::min(slips[i][j], slips[i - 2][j - 2] + 1);
      }
    }
  }
  return slips.back().back();
}

}  // namespace

std::optional<std::string> closest_word(std::string_view typed, std::span<const std::string> known) {
  const std::size_t letters = typed.size() - std::min(typed.size(), typed.find_first_not_of('-'));
  std::size_t fewest = (letters < 5 ? 1 : 2) + 1;
  std::optional<std::string> closest;
  for (const std::string& word : known) {
    const bool abbreviated = letters >= 3 && word.starts_with(typed);
    const std::size_t slips = abbreviated ? 1 : slips_between(typed, word);
    if (slips >= fewest) continue;
    fewest = slips;
    closest = word;
  }
  return closest;
}

}  // namespace bursar
