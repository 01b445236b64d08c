#include "engine/slurm/notation.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <utility>

#include "formats/input_error.hpp"
#include "formats/numbers.hpp"
#include "formats/quantities.hpp"
#include "formats/text.hpp"

namespace bursar {
namespace {

constexpr std::size_t kLongestExpansion = 4'000'001;  // Slurm's largest array.

// Splits at the commas that are outside brackets.
std::vector<std::string_view> host_patterns(std::string_view list) {
  std::vector<std::string_view> patterns;
  bool in_brackets = false;
  std::size_t start = 0;
  for (std::size_t at = 0; at <= list.size(); ++at) {
    const char letter = at < list.size() ? list[at] : ',';
    in_brackets = letter == '[' || (in_brackets && letter != ']');
    if (letter != ',' || in_brackets) continue;
    if (at > start) patterns.push_back(list.substr(start, at - start));
    start = at + 1;
  }
  return patterns;
}

// Writes out the first pair of brackets in each pattern.
std::vector<std::string> with_first_range_expanded(const std::vector<std::string>& patterns) {
  std::vector<std::string> expanded;
  for (const std::string_view pattern : patterns) {
    const auto open = pattern.find('[');
    const auto close = pattern.find(']', open);
    if (close == std::string_view::npos) continue;
    for (const auto range : split(pattern.substr(open + 1, close - open - 1), ',')) {
      const auto width = std::min(range.find('-'), range.size());
      for (const int number : numbers_in_ranges(range)) {
        if (expanded.size() == kLongestExpansion) return {};
        expanded.push_back(
            fmt::format("{}{:0{}}{}", pattern.substr(0, open), number, width, pattern.substr(close + 1)));
      }
    }
  }
  return expanded;
}

}  // namespace

int count_in(std::string_view digits) {
  return static_cast<int>(std::min<std::int64_t>(digits_in(digits).value_or(0), std::numeric_limits<int>::max()));
}

std::vector<int> numbers_in_ranges(std::string_view ranges) {
  std::vector<int> numbers;
  for (const auto range : split(ranges, ',')) {
    const auto with_step = split(range, ':');
    const auto ends = split(with_step.front(), '-');
    if (!all_digits(ends.front()) || !all_digits(ends.back())) continue;
    const int step = with_step.size() > 1 ? std::max(1, count_in(with_step.back())) : 1;
    const int last = count_in(ends.back());
    for (std::int64_t number = count_in(ends.front()); number <= last; number += step) {
      if (numbers.size() == kLongestExpansion) return {};
      numbers.push_back(static_cast<int>(number));
    }
  }
  return numbers;
}

std::vector<std::string> hosts_in(std::string_view list) {
  std::vector<std::string> hosts;
  for (const auto pattern : host_patterns(list)) {
    std::vector<std::string> names{std::string{pattern}};
    while (!names.empty() && names.front().contains('[')) names = with_first_range_expanded(names);
    hosts.insert(hosts.end(), names.begin(), names.end());
  }
  return hosts;
}

std::string without_remarks(std::string_view text) {
  std::string plain;
  int depth = 0;
  for (const char letter : text) {
    if (letter == '(') ++depth;
    if (depth == 0) plain += letter;
    if (letter == ')' && depth > 0) --depth;
  }
  return plain;
}

GpuCount gpus_in(std::string_view resources) {
  GpuCount gpus;
  if (!resources.contains("gpu")) return gpus;
  for (const auto& resource : split_list(without_remarks(resources), ",")) {
    auto words = split_list(resource, ":/=");
    if (!words.empty() && words.front() == "gres") words.erase(words.begin());
    if (words.empty() || words.front() != "gpu") continue;
    const bool counted = words.size() > 1 && all_digits(words.back());
    gpus.count += counted ? std::min(count_in(words.back()), static_cast<int>(kLongestExpansion)) : 1;
    if (gpus.type.empty() && words.size() > (counted ? 2U : 1U)) gpus.type = words[1];
  }
  return gpus;
}

bool has_gpu_shares(std::string_view resources) {
  return std::ranges::any_of(split_list(without_remarks(resources), ","), [](std::string_view resource) {
    const std::string_view name = resource.substr(0, resource.find(':'));
    return name == "shard" || name == "mps";
  });
}

std::string_view value_in(std::string_view list, std::string_view name) {
  for (const auto entry : split(list, ',')) {
    if (entry.starts_with(name) && entry.substr(name.size()).starts_with('=')) return entry.substr(name.size() + 1);
  }
  return {};
}

std::int32_t mebibytes_in(std::string_view size) {
  if (size.ends_with('M')) size.remove_suffix(1);
  if (size.empty() || all_digits(size)) return count_in(size);
  try {
    return parse_memory(size, DecimalMark::point);
  } catch (const InputError&) {
    return 0;
  }
}

// As in Slurm, operators apply from left to right.
bool meets_constraint(std::string_view constraint, const std::vector<std::string>& features) {
  struct Level {
    bool value = true;
    char operation = '&';
    void apply(bool operand) { value = operation == '|' ? value || operand : value && operand; }
  };
  std::vector<Level> levels(1);
  while (!constraint.empty()) {
    const char letter = constraint.front();
    const auto name = constraint.substr(0, constraint.find_first_of("&|,()"));
    constraint.remove_prefix(std::max<std::size_t>(name.size(), 1));
    if (!name.empty()) {
      levels.back().apply(std::ranges::find(features, name) != features.end());
    } else if (letter == '(') {
      levels.emplace_back();
    } else if (letter != ')') {
      levels.back().operation = letter;
    } else if (levels.size() > 1) {
      const bool inner = levels.back().value;
      levels.pop_back();
      levels.back().apply(inner);
    }
  }
  return levels.front().value;
}

}  // namespace bursar
