#include "engine/slurm/dependents.hpp"

#include <algorithm>

#include "engine/slurm/run_protocol.hpp"
#include "formats/text.hpp"

namespace bursar {
namespace {

bool depends_on(const JobRow& row, const std::string& dependency, const JobRow& other) {
  return std::ranges::any_of(split_list(dependency, ":,?"), [&](const std::string& word) {
    if (word == "singleton") return row.uid == other.uid && row.name == other.name;
    return word == other.id || word == other.array_id || word == other.address();
  });
}

}  // namespace

SlurmCommands guard_dependent(const JobRow& row, std::span<const JobRow* const> in_grace) {
  Marks marks = row.marks;
  const bool guarded = !marks.dependency.empty();
  const std::string& dependency = guarded ? row.marks.dependency : row.dependency;
  if (row.phase != JobPhase::pending || dependency.empty()) return {};

  if (std::ranges::any_of(in_grace, [&](const JobRow* other) { return depends_on(row, dependency, *other); })) {
    if (row.held) return {};  // By us, or by its owner, whose hold does as well.
    marks.dependency = dependency;
    return {update_job(row.address(), {"Priority=0", marks_change(marks)})};
  }
  if (!guarded) return {};
  marks.dependency.clear();
  SlurmCommands commands;
  if (row.dependency != dependency) commands.push_back(update_job(row.address(), {"Dependency=" + dependency}));
  if (row.held) commands.push_back({"scontrol", "release", row.address()});
  if (!row.held) commands.push_back(update_job(row.address(), {marks_change(marks)}));
  return commands;
}

}  // namespace bursar
