#include <gtest/gtest.h>

#include <algorithm>
#include <exception>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "script.hpp"

namespace bursar::testing {
namespace {

struct Step {
  int line = 0;
  std::string command;
  std::optional<std::string> expected;
};

std::filesystem::path scenario_folder() { return std::filesystem::path{BURSAR_TESTS_DIR} / "core" / "scenarios"; }

std::vector<std::string> scenario_names() {
  std::vector<std::string> names;
  for (const auto& file : std::filesystem::directory_iterator{scenario_folder()}) {
    if (file.path().extension() == ".txt") names.push_back(file.path().stem());
  }
  std::ranges::sort(names);
  return names;
}

std::vector<Step> read_steps(const std::filesystem::path& path) {
  std::vector<Step> steps;
  std::ifstream file{path};
  int number = 0;
  for (std::string line; std::getline(file, line);) {
    ++number;
    if (line.starts_with("  ")) {
      steps.back().expected = steps.back().expected.value_or("") + (line == "  nothing" ? "" : line.substr(2) + "\n");
    } else if (!line.empty() && !line.starts_with('#')) {
      steps.push_back({.line = number, .command = line});
    }
  }
  return steps;
}

class Scenarios : public ::testing::TestWithParam<std::string> {};

TEST_P(Scenarios, Plays) {
  const std::filesystem::path path = scenario_folder() / (GetParam() + ".txt");
  Script script;
  for (const Step& step : read_steps(path)) {
    const std::string where = path.filename().string() + ":" + std::to_string(step.line) + ": " + step.command;
    try {
      const std::string printed = script.play(step.command);
      if (step.expected || !step.command.starts_with("until")) {
        EXPECT_EQ(printed, step.expected.value_or("")) << where;
      }
    } catch (const std::exception& error) {
      ADD_FAILURE() << where << ": " << error.what();
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Core, Scenarios, ::testing::ValuesIn(scenario_names()),
                         [](const auto& scenario) { return scenario.param; });

}  // namespace
}  // namespace bursar::testing
