#include "cli/slurm/srun_options.hpp"

#include <fmt/format.h>
#include <getopt.h>

#include <algorithm>
#include <functional>
#include <string_view>

#include "cli/slurm/slurm_commands.hpp"
#include "formats/durations.hpp"
#include "formats/host_lists.hpp"
#include "formats/input_error.hpp"
#include "formats/numbers.hpp"
#include "formats/text.hpp"
#include "os/child.hpp"

namespace bursar {
namespace {

constexpr int kMostTasks = 100'000;
constexpr int kFirstLongOption = 256;

using SrunReader = std::function<void(SrunOptions&, std::string_view)>;

struct SrunOption {
  const char* name;
  char letter = 0;
  int value = required_argument;
  SrunReader read;  // Empty for one that has no bearing on a step inside one machine.
};

int srun_count(std::string_view text, int least) { return static_cast<int>(parse_integer(text, least, kMostTasks)); }

SrunReader count_into(std::optional<int> SrunOptions::* field) {
  return [field](SrunOptions& options, std::string_view text) {
    options.*field = srun_count(text.substr(0, text.find('-', 1)), 1);  // Of a range, the least.
  };
}

// [TYPE:]COUNT
SrunReader gpus_into(std::optional<int> SrunOptions::* field) {
  return [field](SrunOptions& options, std::string_view text) {
    options.*field = srun_count(text.substr(text.rfind(':') + 1), 0);
  };
}

SrunReader text_into(std::string SrunOptions::* field) {
  return [field](SrunOptions& options, std::string_view text) { options.*field = text; };
}

SrunReader flag_into(bool SrunOptions::* field) {
  return [field](SrunOptions& options, std::string_view text) { options.*field = text != "0"; };
}

SrunReader only(std::vector<std::string_view> kept) {
  return [kept = std::move(kept)](SrunOptions& /*options*/, std::string_view text) {
    if (std::ranges::count(kept, text) > 0) return;
    throw InputError{fmt::format("{} cannot be kept without Slurm; use {}", in_quotes(text), fmt::join(kept, " or "))};
  };
}

void read_srun_gres(SrunOptions& options, std::string_view list) {
  for (const std::string_view item : split(list, ',')) {
    const std::string_view last = item.substr(item.find_last_of(":=") + 1);
    if (item == "none") options.gpus_per_node = 0;
    if (item.contains("gpu")) options.gpus_per_node = all_digits(last) ? srun_count(last, 0) : 1;
  }
}

void read_gpu_binding(SrunOptions& options, std::string_view text) {
  if (text.starts_with("verbose,")) text.remove_prefix(text.find(',') + 1);
  if (text == "single:1" || text.starts_with("per_task:")) {
    gpus_into (&SrunOptions::gpus_per_task)(options, text);
  } else if (text == "none") {
    options.gpus_per_task = 0;
  } else {
    only({"none", "closest", "single:1", "per_task:N"})(options, text);
  }
}

void read_step_time(SrunOptions& options, std::string_view text) {
  const Duration limit = std::min<Duration>(parse_slurm_time(text).value_or(Duration{}), std::chrono::years{1});
  options.time_limit_seconds = static_cast<int>(whole_seconds(limit));
}

void read_distribution(SrunOptions& options, std::string_view text) {
  const std::string_view over_nodes = text.substr(0, text.find_first_of(":,"));
  only({"block", "cyclic", "*"})(options, over_nodes);
  options.cyclic = over_nodes == "cyclic";
}

const std::vector<SrunOption>& srun_option_table() {
  using Options = SrunOptions;
  using Text = std::string_view;
  static const std::vector<SrunOption> table{
      {"nodes", 'N', required_argument, count_into(&Options::nodes)},
      {"ntasks", 'n', required_argument, count_into(&Options::tasks)},
      {"ntasks-per-node", 0, required_argument, count_into(&Options::tasks_per_node)},
      {"tasks-per-node", 0, required_argument, count_into(&Options::tasks_per_node)},
      {"cpus-per-task", 'c', required_argument, count_into(&Options::cpus_per_task)},
      {"gpus", 'G', required_argument, gpus_into(&Options::gpus)},
      {"gpus-per-node", 0, required_argument, gpus_into(&Options::gpus_per_node)},
      {"gpus-per-task", 0, required_argument, gpus_into(&Options::gpus_per_task)},
      {"gres", 0, required_argument, read_srun_gres},
      {"gpu-bind", 0, required_argument, read_gpu_binding},
      {"distribution", 'm', required_argument, read_distribution},
      {"nodelist", 'w', required_argument, [](Options& options, Text list) { options.only_nodes = hosts_in(list); }},
      {"exclude", 'x', required_argument, [](Options& options, Text list) { options.excluded_nodes = hosts_in(list); }},
      {"relative", 'r', required_argument, [](Options& options, Text n) { options.first_node = srun_count(n, 0); }},
      {"wait", 'W', required_argument, [](Options& options, Text n) { options.wait_seconds = srun_count(n, 0); }},
      {"overlap", 0, no_argument, flag_into(&Options::overlap)},
      {"exclusive", 0, optional_argument, flag_into(&Options::exclusive)},
      {"exact", 0, no_argument, flag_into(&Options::exclusive)},
      {"time", 't', required_argument, read_step_time},
      {"label", 'l', no_argument, flag_into(&Options::label)},
      {"kill-on-bad-exit", 'K', optional_argument, flag_into(&Options::kill_on_bad_exit)},
      {"output", 'o', required_argument, text_into(&Options::output)},
      {"error", 'e', required_argument, text_into(&Options::error)},
      {"input", 'i', required_argument, text_into(&Options::input)},
      {"chdir", 'D', required_argument, text_into(&Options::directory)},
      {"export", 0, required_argument, text_into(&Options::exported)},
      {"mpi", 0, required_argument, only({"none"})},
      {"jobid", 0, required_argument,
       [](Options& options, Text id) { only({own_variable("SLURM_JOB_ID")})(options, id); }},
      {"unbuffered", 'u', no_argument},
      {"verbose", 'v', no_argument},
      {"quiet", 'Q', no_argument},
      {"overcommit", 'O', no_argument},
      {"oversubscribe", 's', no_argument},
      {"preserve-env", 'E', no_argument},
      {"whole", 0, no_argument},
      {"no-kill", 'k', optional_argument},
      {"propagate", 0, optional_argument},
      {"job-name", 'J'},
      {"partition", 'p'},
      {"account", 'A'},
      {"qos", 'q'},
      {"constraint", 'C'},
      {"comment"},
      {"open-mode"},
      {"cpu-bind"},
      {"cpu_bind"},
      {"mem-bind"},
      {"accel-bind"},
      {"hint"},
      {"cpu-freq"},
      {"gpu-freq"},
      {"ntasks-per-core"},
      {"ntasks-per-socket"},
      {"threads-per-core"},
      {"cpus-per-gpu"},
      {"mem"},
      {"mem-per-cpu"},
      {"mem-per-gpu"},
      {"gres-flags"},
      {"network"},
  };
  return table;
}

int getopt_code(const SrunOption& option) {
  return option.letter != 0 ? option.letter : kFirstLongOption + static_cast<int>(&option - srun_option_table().data());
}

}  // namespace

SrunOptions read_srun_options(const std::vector<std::string>& words) {
  std::string letters = "+:";
  std::vector<option> names;
  for (const SrunOption& each : srun_option_table()) {
    names.push_back({each.name, each.value, nullptr, getopt_code(each)});
    if (each.letter != 0) letters += each.letter + std::string(static_cast<std::size_t>(each.value), ':');
  }
  names.emplace_back();
  std::vector<std::string> line{"srun"};
  line.insert(line.end(), words.begin(), words.end());
  const std::vector<char*> argv = null_terminated(line);

  SrunOptions options;
  for (int place = 1, code = 0;
       (code = ::getopt_long(static_cast<int>(line.size()), argv.data(), letters.c_str(), names.data(), nullptr)) != -1;
       place = optind) {
    const std::string_view word = line.at(static_cast<std::size_t>(place));
    const std::string name = in_quotes(word.substr(0, word.find('=')));
    const auto known = std::ranges::find(srun_option_table(), code, getopt_code);
    if (code == ':') throw InputError{fmt::format("{} needs a value", name)};
    if (known == srun_option_table().end()) {
      throw InputError{fmt::format("there is no Slurm here, and bursar's srun has no option {}", name)};
    }
    if (known->read)
      about(fmt::format("--{}", known->name), [&] { known->read(options, optarg != nullptr ? optarg : ""); });
  }
  options.command.assign(line.begin() + optind, line.end());
  if (options.command.empty()) throw InputError{"there is no command to run"};
  if (std::ranges::count(options.command, ":") > 0 && options.command.back() != ":") {
    const auto colon = std::ranges::find(options.command, ":");
    if (std::next(colon)->starts_with('-'))
      throw InputError{"a heterogeneous step needs Slurm: start each part with its own srun"};
  }
  return options;
}

}  // namespace bursar
