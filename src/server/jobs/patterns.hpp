#pragma once

// The two small languages of a submission, both as sbatch has them.

#include <string>
#include <string_view>
#include <vector>

#include "server/jobs/job.hpp"

namespace bursar {

struct ArrayShape {
  std::vector<int> indices;  // Ascending, each once.
  int limit = 0;             // Zero for none.
};

// Reads 0-99, 1,3,5-7, 0-30:10 and any of them with %LIMIT. Throws InputError.
ArrayShape parse_array(std::string_view text, int most_jobs);

// %j is the job's id, %A its array's, %a its index there, %x its name and %u its owner.
std::string expand_pattern(std::string_view pattern, const Job& job);

// The folder that its owner named, as this job has it.
std::string checkpoint_dir_of(const Job& job);

}  // namespace bursar
