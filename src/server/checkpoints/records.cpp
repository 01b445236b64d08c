#include "server/checkpoints/records.hpp"

#include <utility>

#include "os/user.hpp"
#include "server/jobs/programs.hpp"
#include "store/columns.hpp"

namespace bursar {
namespace {

// An environment goes with the job's log, and is then likely to have had the account's own HOME.
std::vector<std::string> home_variable(Database& db, std::int64_t environment, uid_t owner) {
  const auto stored = db.scalar<std::string>("SELECT variables FROM environments WHERE id = ?", {environment});
  const std::vector<std::string> variables = list_from(stored.value_or("[]"));
  if (!variables.empty()) return program_outline(owner, "", variables).environment;
  return {"HOME=" + user_with_uid(owner).value_or(UnixUser{}).home};
}

}  // namespace

void for_each_folder_user(Database& db, const std::string& person, JobRange jobs,
                          const std::function<void(const FolderUser&)>& visit) {
  std::optional<std::int64_t> last_environment;
  std::vector<std::string> home;
  db.query(
      "SELECT jobs.id, submitted_at, name, cluster, gid, ended_at, uid, directory, checkpoint_of, inherited_folders, "
      "environment FROM jobs JOIN programs ON programs.id = program "
      "WHERE person = ? AND jobs.id BETWEEN ? AND ? AND uid IS NOT NULL ORDER BY jobs.id",
      {person, jobs.first, jobs.last}, [&](const Row& row) {
        FolderUser user;
        Program& program = user.program;
        std::int64_t environment = 0;
        ColumnReader{row}.read(user.request.id, user.request.submitted, user.name, user.cluster, user.gid, user.ended,
                               program.uid, program.directory, program.checkpoint_of, program.inherited_folders,
                               environment);
        if (std::exchange(last_environment, environment) != environment)
          home = home_variable(db, environment, program.uid);
        program.environment = home;
        visit(user);
      });
}

}  // namespace bursar
