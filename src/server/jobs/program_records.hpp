#pragma once

// What jobs run. It stays in the store, since an environment is many times the size of the rest of a job.

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "engine/orders.hpp"
#include "server/jobs/job_records.hpp"
#include "store/database.hpp"

namespace bursar {

struct Dependencies {
  std::vector<JobRange> after;     // These must have ended,
  std::vector<JobRange> after_ok;  // and these must have completed.
};

// All that the jobs of one submission share. Its id is that of the first of them.
struct StoredProgram {
  Program program;  // As submitted: with no owner or name, and its patterns not expanded.
  Dependencies dependencies;
  bool by_administrator = false;
};

// Stores an environment once for as long as its owner goes on submitting with it.
class ProgramWriter {
 public:
  void save(Database& db, JobId first, const std::string& person, const StoredProgram& stored);

 private:
  struct Environment {
    std::vector<std::string> variables;
    JobId id{};
  };

  JobId save_environment(Database& db, JobId first, const std::string& person,
                         const std::vector<std::string>& variables);

  std::map<std::string, Environment> last_of_;  // By person.
};

StoredProgram load_program(Database& db, std::int64_t id);
Dependencies load_dependencies(Database& db, std::int64_t id);
void save_dependencies(Database& db, std::int64_t id, const Dependencies& dependencies);

}  // namespace bursar
