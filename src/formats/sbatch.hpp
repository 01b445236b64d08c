#pragma once

// What the #SBATCH lines of a script ask for. docs/researchers.md has the table.

#include <boost/json/object.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace bursar {

// What the command line has already settled. The script's amounts for each task, GPU or CPU multiply out by these.
struct SbatchOverrides {
  std::optional<int> nodes;
  std::optional<int> gpus;
  std::optional<int> millicpus;
};

struct SbatchJob {
  boost::json::object fields;  // As POST /v1/jobs names them.
  bool inherits_environment = true;
  std::vector<std::string> variables;  // NAME=VALUE, or NAME alone for the submitter's value.
  std::vector<std::string> notes;      // For the submitter: what is ignored, or read differently.
};

// Throws a InputError with the file and the line for what is malformed, and for what it would be harmful to ignore.
SbatchJob read_sbatch(std::string_view script, std::string_view file, const SbatchOverrides& overrides = {});

}  // namespace bursar
