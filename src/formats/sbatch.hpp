#pragma once

// What the #SBATCH lines of a script ask for. docs/researchers.md has the table.

#include <boost/json/object.hpp>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/units.hpp"
#include "formats/quantities.hpp"
#include "formats/sbatch_lines.hpp"

namespace bursar {

// What the command line has already settled. The script's amounts for each task, GPU or CPU multiply out by these.
struct SbatchOverrides {
  std::optional<NodeRange> nodes;
  std::optional<int> gpus;
  std::optional<int> millicpus;
  std::vector<SbatchOption> options;  // As if they followed the script's own.
  // The most that a node with GPUs of this type has. It is asked only of a job that Slurm might spread over several.
  std::function<Resources(const std::string& gpu_type)> largest_node;
  Time now;  // For --begin.
};

struct SbatchJob {
  boost::json::object fields;  // As POST /v1/jobs names them.
  bool inherits_environment = true;
  std::vector<std::string> variables;        // NAME=VALUE, or NAME alone for the submitter's value.
  std::vector<std::string> slurm_variables;  // NAME=VALUE: those in which sbatch repeats what was asked for.
  std::vector<std::string> notes;            // For the submitter: what is ignored, or read differently.
};

// Throws a InputError with the file and the line for what is malformed, and for what it would be harmful to ignore.
SbatchJob read_sbatch(std::string_view script, std::string_view file, const SbatchOverrides& overrides = {});

}  // namespace bursar
