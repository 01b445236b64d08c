// The files that people save.

#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "formats/budgets_file.hpp"
#include "formats/history/readers.hpp"
#include "formats/history/scontrol_nodes.hpp"
#include "formats/sbatch.hpp"
#include "formats/settings_file.hpp"
#include "formats/text.hpp"
#include "formats/yaml.hpp"
#include "sim/files/read_scenario.hpp"
#include "targets.hpp"

namespace bursar {
namespace {

TextSource file_of(std::string_view text) { return TextSource::from_memory(std::string{text}, "input"); }

BudgetTree budgets_in(std::string_view text) { return read_budgets_file(file_of(text)).tree(); }

template <typename Read>
void fuzz_history_reader(const Read& read) {
  const auto count_rows = [&] {
    history::History past{{}};
    history::Timestamps timestamps{"", DateOrder::unknown};
    read(timestamps, past);
    past.merge_runs([](const history::PastRun& /*run*/) {},
                    [](const history::PastRun& job) { require(job.duration >= 0, "no job has a negative duration"); });
    return past.counts();
  };
  when_read(count_rows, [](const history::Counts& counts) {
    std::size_t rows = counts.kept;
    for (const history::Tally& tally : counts.left_out) rows += tally.rows;
    require(rows == counts.rows, "every row is kept or left out");
  });
}

class ScratchFolder {
 public:
  ScratchFolder() { std::filesystem::create_directory(path_); }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() { std::filesystem::remove_all(path_); }

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_ = std::filesystem::temp_directory_path() / ("bursar-fuzz-" + std::to_string(::getpid()));
};

}  // namespace

void fuzz_settings(std::string_view text) {
  try_reading([&] {
    const YamlSection root = YamlSection::parse(text, "bursar.yaml");
    Settings settings = read_settings(root.section("policy"));
    root.refuse_unknown_keys();
    return settings;
  });
}

void fuzz_budgets(std::string_view text) {
  when_read([&] { return budgets_in(text); },
            [](const BudgetTree& tree) {
              if (tree.budgets().empty()) return;
              const std::string exported = budgets_csv(tree.budgets());
              require(budgets_csv(budgets_in(exported).budgets()) == exported, "exported budgets read back");
            });
}

void fuzz_sbatch(std::string_view text) {
  when_read([&] { return read_sbatch(text, "train.sh"); },
            [](const SbatchJob& job) { std::ranges::for_each(job.notes, check_message); });
}

void fuzz_history(std::string_view text) {
  fuzz_history_reader([&](auto& timestamps, auto& past) { history::read_sacct(file_of(text), {}, timestamps, past); });
  fuzz_history_reader([&](auto& timestamps, auto& past) { history::read_trace(file_of(text), {}, timestamps, past); });
  fuzz_history_reader([&](auto& /*timestamps*/, auto& past) { history::read_swf(file_of(text), past); });
  try_reading([&] { return history::read_scontrol_nodes(file_of(text), false); });
}

// Form feeds part the input into the scenario's files.
void fuzz_scenario(std::string_view text) {
  constexpr std::array kFiles{"nodes.csv", "budgets.csv", "jobs.csv", "faults.csv"};
  const std::vector<std::string_view> parts = split(text, '\f');
  const ScratchFolder folder;
  for (std::size_t place = 0; place < std::min(parts.size(), kFiles.size()); ++place) {
    std::ofstream{folder.path() / kFiles.at(place), std::ios::binary} << parts[place];
  }
  try_reading([&] { return read_scenario(folder.path()); });
}

}  // namespace bursar
