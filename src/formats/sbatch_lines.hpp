#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace bursar {

struct SbatchOption {
  std::string name;  // Its full long name, without the dashes, however it was spelled.
  std::string value;
  std::string place;  // "train.sh:4"
};

struct SbatchLines {
  std::vector<SbatchOption> options;  // In the script's order.
  std::vector<std::string> notes;     // About lines that look like options, and that sbatch would pass over too.
};

// Finds a script's options as sbatch does, without looking at their values. Lines must end in \n alone.
SbatchLines read_sbatch_lines(std::string_view script, std::string_view file);

// Takes the options from the front of sbatch's own command line.
std::vector<SbatchOption> take_sbatch_options(std::vector<std::string>& words);

}  // namespace bursar
