#pragma once

#include <map>
#include <string>
#include <string_view>

namespace bursar {

// A file's name as sbatch and srun read it: %j is the value for 'j', %4j pads a number with zeros, and %% is a percent
// sign. Anything else stays as it is.
std::string expand_file_pattern(std::string_view pattern, const std::map<char, std::string>& values);

}  // namespace bursar
