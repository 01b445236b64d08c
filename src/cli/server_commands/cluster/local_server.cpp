#include "cli/server_commands/cluster/local_server.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdlib>
#include <optional>

#include "cli/server_commands/cluster/shared.hpp"
#include "formats/text.hpp"
#include "formats/yaml.hpp"
#include "os/error.hpp"
#include "os/user.hpp"
#include "server/membership/records.hpp"
#include "server/serve.hpp"
#include "setup/layout.hpp"
#include "store/backup.hpp"

namespace bursar {
namespace {

StoreAddress service_store() {
  const std::filesystem::path config{setup::kServerConfig};
  const std::optional<std::string> database =
      std::filesystem::exists(config) ? YamlSection::read_file(config).text("database") : std::nullopt;
  return StoreAddress::of(database.value_or(""), service_state_folder(), config.parent_path());
}

bool has_store(const StoreAddress& address) { return address.is_postgres() || std::filesystem::exists(address.file); }

// Their checkpoints are in the state folder, where a job of Slurm would not look.
void require_no_runs(const StoreAddress& address) {
  if (!has_store(address)) return;
  const std::vector<JobId> jobs = live_jobs_that_have_run(*open_existing_store(address));
  if (jobs.empty()) return;
  throw InputError{
      fmt::format("the local server has {} under way, such as job {}: wait for the end, or `bursar cancel`",
                  counted(jobs.size(), "job"), std::to_underlying(jobs.front()))};
}

void require_stopped(const std::filesystem::path& state) {
  try {
    std::ignore = Client{parse_endpoint("unix:" + ServeOptions{.state = state}.socket().string())}.get("/v1/me");
  } catch (const Unreachable&) {
    return;
  }
  throw InputError{fmt::format("a `bursar serve` is running in {}: stop it first", state.string())};
}

std::optional<std::filesystem::path> state_of_sudo_user() {
  const char* name = ::secure_getenv("SUDO_USER");
  const std::optional<UnixUser> user = name == nullptr ? std::nullopt : user_named(name);
  if (!user) return std::nullopt;
  const std::filesystem::path state = std::filesystem::path{user->home} / ".local/state/bursar";
  std::error_code unreadable;
  return std::filesystem::exists(StoreAddress::of("", state).file, unreadable) ? std::optional{state} : std::nullopt;
}

void require_only_owners_jobs(Database& db, const std::filesystem::path& file) {
  struct stat status{};
  or_throw(::stat(file.c_str(), &status), file.native());
  if (status.st_uid == 0) return;
  const std::optional<UnixUser> owner = user_with_uid(status.st_uid);
  const std::vector<gid_t> groups = owner ? groups_of(*owner) : std::vector<gid_t>{};
  for (const auto& [uid, gid] : accounts_of_live_jobs(db)) {
    if (uid == status.st_uid && std::ranges::count(groups, gid) > 0) continue;
    throw InputError{fmt::format("{} has queued jobs that would not run as its owner: cancel them", file.string())};
  }
}

void copy_store(const StoreAddress& from, const StoreAddress& to) {
  make_state_folder(service_state_folder());
  const std::filesystem::path backup = service_state_folder() / "taken-over.db";
  const auto store = open_existing_store(from);
  store->snapshot([&] { write_backup(*store, from, backup); });
  // Whoever could write that store must gain nothing by it from a server that is root.
  restore_backup(backup, to, BackupAge::latest, [&](Database& copy) {
    require_only_owners_jobs(copy, from.file);
    drop_all_tokens(copy);
  });
  std::filesystem::remove(backup);
}

}  // namespace

void stop_local_service(Steps& steps) {
  const StoreAddress store = service_store();
  require_no_runs(store);
  if (const auto own = state_of_sudo_user()) require_stopped(*own);
  if (!setup::is_active("bursar")) {
    require_stopped(service_state_folder());
    return;
  }
  steps.stop("bursar");
  steps.add("check that it has started no job meanwhile", [store] {
    try {
      require_no_runs(store);
    } catch (const InputError&) {
      setup::run_or_throw({"systemctl", "start", "bursar.service"});
      throw;
    }
  });
}

void take_over_store(Steps& steps, const Arguments& arguments) {
  const StoreAddress to = service_store();
  if (has_store(to)) {
    if (!arguments.has("from") || setup::is_marked(setup::kSlurmConf)) return;
    throw InputError{fmt::format("the service has a store already, {}: leave out --from, or move {} away",
                                 to.describe(), service_state_folder().string())};
  }
  const std::optional<std::filesystem::path> state =
      arguments.has("from") ? arguments.at("from") : state_of_sudo_user();
  if (!state) return;
  const StoreAddress from = StoreAddress::of("", *state);
  if (!has_store(from))
    throw InputError{fmt::format("--from: {} holds no store; name a state folder", state->string())};
  require_stopped(*state);
  require_no_runs(from);
  steps.add(fmt::format("copy the budgets, history and queue of {} to {}", state->string(), to.describe()),
            [from, to] { copy_store(from, to); });
}

}  // namespace bursar
