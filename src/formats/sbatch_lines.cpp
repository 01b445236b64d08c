#include "formats/sbatch_lines.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <deque>
#include <iterator>
#include <optional>
#include <utility>

#include "formats/input_error.hpp"
#include "formats/text.hpp"

namespace bursar {
namespace {

constexpr std::string_view kSbatchMark = "#SBATCH";
constexpr std::string_view kSbatchNoBreakSpace = "\u00a0";

// sbatch's own and two of pyxis, so that an abbreviation is told from a slip and from the option of a site's plug-in.
constexpr std::string_view kSbatchValueOptions =
    "account acctg-freq array batch bb bbf begin chdir cluster-constraint clusters comment constraint container "
    "container-image container-mounts "
    "core-spec cores-per-socket cpu-freq cpus-per-gpu cpus-per-task deadline delay-boot dependency distribution error "
    "exclude export export-file extra-node-info gid gpu-bind gpu-freq gpus gpus-per-node gpus-per-socket gpus-per-task "
    "gres gres-flags hint input job-name kill-on-invalid-dep licenses mail-type mail-user mcs-label mem mem-bind "
    "mem-per-cpu mem-per-gpu mincpus network nodefile nodelist nodes ntasks ntasks-per-core ntasks-per-gpu "
    "ntasks-per-node ntasks-per-socket open-mode output partition power prefer priority profile qos reservation signal "
    "sockets-per-node switches thread-spec threads-per-core time time-min tmp uid wait-all-nodes wckey wrap";
// Some of these take a value, but only after an equals sign.
constexpr std::string_view kSbatchFlags =
    "contiguous exclusive get-user-env hold ignore-pbs nice no-kill no-requeue overcommit oversubscribe parsable "
    "propagate quiet reboot requeue spread-job test-only use-min-nodes verbose wait";

constexpr auto kSbatchSpellings = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"-A", "account"},
    {"-a", "array"},
    {"-B", "extra-node-info"},
    {"-b", "begin"},
    {"-C", "constraint"},
    {"-c", "cpus-per-task"},
    {"-D", "chdir"},
    {"-d", "dependency"},
    {"-e", "error"},
    {"-F", "nodefile"},
    {"-G", "gpus"},
    {"-H", "hold"},
    {"-i", "input"},
    {"-J", "job-name"},
    {"-k", "no-kill"},
    {"-L", "licenses"},
    {"-M", "clusters"},
    {"-m", "distribution"},
    {"-N", "nodes"},
    {"-n", "ntasks"},
    {"-O", "overcommit"},
    {"-o", "output"},
    {"-p", "partition"},
    {"-Q", "quiet"},
    {"-q", "qos"},
    {"-S", "core-spec"},
    {"-s", "oversubscribe"},
    {"-t", "time"},
    {"-v", "verbose"},
    {"-W", "wait"},
    {"-w", "nodelist"},
    {"-x", "exclude"},
    {"--cluster", "clusters"},
    {"--tasks", "ntasks"},
    {"--tasks-per-node", "ntasks-per-node"},
    {"--workdir", "chdir"},
});

using SbatchWords = std::deque<std::string>;

// Quotes and backslashes work as in a shell. Nothing is expanded, and # starts a comment even inside a word.
SbatchWords sbatch_words(std::string_view text) {
  SbatchWords words;
  bool in_word = false;
  char quote = 0;
  const auto append = [&](std::string_view piece) {
    if (!std::exchange(in_word, true)) words.emplace_back();
    words.back() += piece;
  };
  for (std::size_t step = 1; !text.empty() && (quote != 0 || text.front() != '#'); text.remove_prefix(step)) {
    const char letter = text.front();
    step = 1;
    if (letter == '\\' && text.size() > 1) {
      append(text.substr(step++, 1));
    } else if (quote != 0 ? letter == quote : letter == '"' || letter == '\'') {
      quote = quote != 0 ? '\0' : letter;
      append("");
    } else if (quote == 0 && (letter == ' ' || letter == '\t' || text.starts_with(kSbatchNoBreakSpace))) {
      step = letter == ' ' || letter == '\t' ? 1 : kSbatchNoBreakSpace.size();
      in_word = false;
    } else {
      append(text.substr(0, 1));
    }
  }
  if (quote != 0) throw InputError(fmt::format("a {} is never closed: close it", quote));
  return words;
}

std::string full_sbatch_name(const std::string& spelling) {
  static const std::vector<std::string> known = split_list(fmt::format("{} {}", kSbatchValueOptions, kSbatchFlags));
  for (const auto& [other, name] : kSbatchSpellings) {
    if (other == spelling) return std::string{name};
  }
  if (!spelling.starts_with("--")) throw InputError(fmt::format("sbatch has no option {}", in_quotes(spelling)));

  std::string name = spelling.substr(2);
  if (std::ranges::count(known, name) > 0) return name;
  std::vector<std::string> longer;
  std::ranges::copy_if(known, std::back_inserter(longer), [&](const auto& each) { return each.starts_with(name); });
  if (longer.size() == 1) return longer.front();
  if (const auto meant = closest_word(name, known)) {
    throw InputError(fmt::format("sbatch has no option {}: did you mean --{}?", in_quotes(spelling), *meant));
  }
  if (!longer.empty())
    throw InputError(fmt::format("{} begins several options: write it in full", in_quotes(spelling)));
  return name;
}

// The value in the next words, also if it was written as "--time = 5" or "--time= 5".
std::optional<std::string> take_sbatch_value(SbatchWords& words) {
  if (!words.empty() && words.front() == "=") words.pop_front();
  if (words.empty() || (words.front().starts_with('-') && !all_digits(words.front().substr(1)))) return std::nullopt;
  std::string value = words.front().substr(words.front().starts_with('=') ? 1 : 0);
  words.pop_front();
  return value;
}

SbatchOption take_sbatch_option(SbatchWords& words) {
  const std::string word = std::move(words.front());
  words.pop_front();
  if (word == "hetjob" || word == "packjob")
    throw InputError("a job has one shape: submit each part as a job of its own");
  if (word.size() < 2 || !word.starts_with('-')) {
    throw InputError(
        fmt::format("{} is not an option: begin one with plain hyphens, and a comment with #", in_quotes(word)));
  }
  const std::size_t end = word.starts_with("--") ? std::min(word.size(), word.find('=')) : 2;
  SbatchOption option{.name = full_sbatch_name(word.substr(0, end)), .value = word.substr(end)};
  if (option.value.starts_with('=')) option.value.erase(0, 1);
  const auto is_in = [&option](std::string_view names) {
    return std::ranges::count(split(names, ' '), option.name) > 0;
  };
  if (!option.value.empty() || is_in(kSbatchFlags)) return option;

  const std::optional<std::string> value = take_sbatch_value(words);
  if (!value && !word.ends_with('=') && is_in(kSbatchValueOptions)) {
    throw InputError(fmt::format("--{} needs a value: add one", option.name));
  }
  option.value = value.value_or("");
  return option;
}

}  // namespace

std::vector<SbatchOption> take_sbatch_options(std::vector<std::string>& words) {
  std::vector<SbatchOption> options;
  SbatchWords left{words.begin(), words.end()};
  while (!left.empty() && left.front().starts_with('-'))
    options.emplace_back(take_sbatch_option(left)).place = "sbatch";
  words.assign(left.begin(), left.end());
  return options;
}

SbatchLines read_sbatch_lines(std::string_view script, std::string_view file) {
  SbatchLines lines;
  std::vector<std::size_t> unread;
  bool commands_began = false;
  std::size_t number = 0;
  for (const std::string_view line : split(script, '\n')) {
    ++number;
    const std::string_view text = trimmed(line);
    if (!commands_began && line.starts_with(kSbatchMark)) {
      const std::string place = fmt::format("{}:{}", file, number);
      about(place, [&] {
        for (SbatchWords words = sbatch_words(text.substr(kSbatchMark.size())); !words.empty();) {
          lines.options.emplace_back(take_sbatch_option(words)).place = place;
        }
      });
    } else if (same_ignoring_case(text.substr(0, kSbatchMark.size()), kSbatchMark) && text.contains(" -")) {
      unread.push_back(number);
    }
    commands_began = commands_began || !(text.empty() || text.starts_with('#'));
  }
  if (!unread.empty()) {
    lines.notes.push_back(fmt::format(
        "{}: ignoring line{} {}, as sbatch does: #SBATCH must begin its line, in capitals, before the first command",
        file, unread.size() == 1 ? "" : "s", fmt::join(unread, ", ")));
  }
  return lines;
}

}  // namespace bursar
