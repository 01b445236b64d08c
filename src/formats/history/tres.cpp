#include "formats/history/tres.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "formats/input_error.hpp"
#include "formats/numbers.hpp"
#include "formats/quantities.hpp"
#include "formats/text.hpp"

namespace bursar::history {
namespace {

constexpr std::int64_t kLargestCount = std::int64_t{1} << 40U;  // Sums of these cannot overflow.
constexpr std::string_view kTypedGpu = "gres/gpu:";
constexpr std::string_view kGpuPluginId = "7696487";  // Some releases print this hash in place of "gpu".

// A job that ran is worth keeping without its memory, which Slurm prints as exbibytes when the figure overflows.
std::int64_t mebibytes_if_readable(std::string_view text) {
  try {
    return parse_size(text, kMebibyte, DecimalMark::point) / kMebibyte;
  } catch (const InputError&) {
    return 0;
  }
}

}  // namespace

std::int64_t slurm_count(std::string_view text) {
  if (const auto plain = digits_in(text)) return std::min(*plain, kLargestCount);
  if (text.empty() || !is_digit(text.front())) throw InputError{fmt::format("{} is not a count", in_quotes(text))};
  return std::min(parse_size(text), kLargestCount);
}

void Tres::add_typed(std::string_view type, std::int64_t count) {
  typed_gpus_ += count;
  if (type == commonest_type_) {
    most_of_a_type_ += count;
  } else if (count > most_of_a_type_) {
    commonest_type_ = type;
    most_of_a_type_ = count;
  }
}

void Tres::add(std::string_view name, std::int64_t count) {
  count = std::clamp<std::int64_t>(count, 0, kLargestCount);
  if (name == "node") nodes = count;
  if (name == "cpu") cpus = count;
  if (name == "mem") memory_mib = count;
  if (name == "gres/gpu") total_gpus_ = count;
  if (name.starts_with(kTypedGpu)) add_typed(name.substr(kTypedGpu.size()), count);
}

Tres Tres::parse(std::string_view list) {
  Tres tres;
  if (list.empty()) return tres;
  for (const std::string_view entry : split(list, ',')) {
    const std::size_t equals = entry.find('=');
    if (equals == std::string_view::npos)
      throw InputError{fmt::format("{} is not a list of resources", in_quotes(list))};
    const std::string_view name = trimmed(entry.substr(0, equals));
    const std::string_view count = trimmed(entry.substr(equals + 1));
    if (name == "mem") {
      tres.add(name, mebibytes_if_readable(count));
    } else if (name == "node" || name == "cpu" || name == "gres/gpu" || name.starts_with(kTypedGpu)) {
      tres.add(name, slurm_count(count));
    }
  }
  return tres;
}

Tres Tres::parse_gres(std::string_view list) {
  Tres tres;
  // The numbers in "(S:0,2)" and "(IDX:0,1)" are cut at their comma too, and match nothing.
  for (const std::string_view entry : split(list, ',')) {
    const std::size_t detail = std::min(entry.find("(S:"), entry.find("(IDX:"));
    std::vector<std::string_view> words = split(trimmed(entry.substr(0, detail)), ':');
    std::erase_if(words, [](std::string_view word) { return word == "PER_NODE" || word == "gres"; });
    if (words.empty() || (words[0] != "gpu" && words[0] != "gres/gpu" && words[0] != kGpuPluginId)) continue;
    const bool has_count = words.size() > 1 && all_digits(words.back());
    const bool has_type = words.size() > (has_count ? 2U : 1U) && words[1] != "(null)";
    tres.add_typed(has_type ? words[1] : "", has_count ? slurm_count(words.back()) : 1);
  }
  return tres;
}

}  // namespace bursar::history
