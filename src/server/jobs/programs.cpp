#include "server/jobs/programs.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <string_view>
#include <utility>

#include "formats/base64.hpp"
#include "os/run_program.hpp"
#include "server/jobs/patterns.hpp"
#include "store/lists.hpp"

namespace bursar {
namespace {

constexpr std::size_t kEnvironmentsRemembered = 256;

std::string ids_text(const std::vector<JobId>& ids) {
  std::vector<std::int64_t> numbers(ids.size());
  std::ranges::transform(ids, numbers.begin(), [](JobId id) { return std::to_underlying(id); });
  return list_text(numbers);
}

std::vector<JobId> ids_from(std::string_view text) {
  std::vector<JobId> ids;
  for (const std::int64_t number : list_from<std::int64_t>(text)) ids.push_back(JobId{number});
  return ids;
}

}  // namespace

JobId ProgramWriter::save_environment(Database& db, JobId first, const std::string& person,
                                      const std::vector<std::string>& variables) {
  const auto last = last_of_.find(person);
  if (last != last_of_.end() && last->second.variables == variables) return last->second.id;
  db.execute("INSERT INTO environments (id, variables) VALUES (?, ?)", {first, list_text(variables)});
  if (last_of_.size() >= kEnvironmentsRemembered) last_of_.clear();
  last_of_[person] = {.variables = variables, .id = first};
  return first;
}

void ProgramWriter::save(Database& db, JobId first, const std::string& person, const StoredProgram& stored) {
  const Program& program = stored.program;
  const bool in_base64 = !is_text(program.script);
  db.execute(
      "INSERT INTO programs (id, command, script, directory, environment, output, error, image, namespace, signal, "
      "by_administrator, after_any, after_ok, script_in_base64, signal_batch_only) "
      "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
      {first, list_text(program.command), in_base64 ? to_base64(program.script) : program.script, program.directory,
       save_environment(db, first, person, program.environment), program.output, program.error, program.image,
       program.kube_namespace, program.signal, stored.by_administrator, ids_text(stored.dependencies.after),
       ids_text(stored.dependencies.after_ok), in_base64, program.signal_batch_only});
}

StoredProgram load_program(Database& db, std::int64_t id) {
  StoredProgram stored;
  db.query(
      "SELECT command, script, directory, variables, output, error, image, namespace, signal, by_administrator, "
      "after_any, after_ok, script_in_base64, signal_batch_only "
      "FROM programs JOIN environments ON environments.id = environment WHERE programs.id = ?",
      {id}, [&](const Row& row) {
        Program& program = stored.program;
        std::string_view command;
        std::string_view variables;
        std::string_view after;
        std::string_view after_ok;
        bool in_base64 = false;
        row.read(command, program.script, program.directory, variables, program.output, program.error, program.image,
                 program.kube_namespace, program.signal, stored.by_administrator, after, after_ok, in_base64,
                 program.signal_batch_only);
        if (in_base64) program.script = bytes_of_base64(program.script).value_or("");
        program.command = list_from(command);
        program.environment = list_from(variables);
        stored.dependencies = {.after = ids_from(after), .after_ok = ids_from(after_ok)};
      });
  return stored;
}

Dependencies load_dependencies(Database& db, std::int64_t id) {
  Dependencies dependencies;
  db.query("SELECT after_any, after_ok FROM programs WHERE id = ?", {id},
           [&](const Row& row) { dependencies = {.after = ids_from(row.text(0)), .after_ok = ids_from(row.text(1))}; });
  return dependencies;
}

Program program_for(const Job& job, Program submitted) {
  // Only a job for a container may lack an account. Whatever runs it must not take that for root.
  constexpr uid_t kNobody = 65534;
  submitted.person = job.request.person;
  submitted.uid = job.uid.value_or(kNobody);
  submitted.gid = job.uid ? job.gid : kNobody;
  submitted.name = job.name;
  submitted.terminal = job.terminal;
  submitted.output = expand_pattern(submitted.output, job);
  submitted.error = expand_pattern(submitted.error, job);
  if (submitted.script.contains("#SBATCH")) {
    // Such a script may well remove /scratch/$SLURM_JOB_ID.
    set_variable(submitted.environment, "SLURM_JOB_ID=" + to_string(job.id()));
    set_variable(submitted.environment, "SLURM_JOBID=" + to_string(job.id()));
    set_variable(submitted.environment, "SLURM_JOB_NAME=" + job.name);
  }
  if (job.array) {
    // Scripts written for sbatch read the second of each pair.
    for (const char* name : {"BURSAR_ARRAY_ID", "SLURM_ARRAY_JOB_ID"}) {
      set_variable(submitted.environment, fmt::format("{}={}", name, to_string(job.array->id)));
    }
    for (const char* name : {"BURSAR_ARRAY_INDEX", "SLURM_ARRAY_TASK_ID"}) {
      set_variable(submitted.environment, fmt::format("{}={}", name, job.array->index));
    }
  }
  return submitted;
}

}  // namespace bursar
