#include "server/serve.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <exception>
#include <stdexcept>
#include <system_error>
#include <thread>

#include "formats/input_error.hpp"
#include "os/error.hpp"
#include "os/fd.hpp"
#include "os/log.hpp"
#include "os/version.hpp"
#include "server/operations/status.hpp"
#include "server/server.hpp"
#include "store/binding.hpp"

namespace bursar {
namespace {

// A server that was just killed may take a moment to let go.
bool lock_soon(const Fd& file) {
  constexpr int kTries = 20;
  for (int tries = 0; tries < kTries; ++tries) {
    if (flock(file.get(), LOCK_EX | LOCK_NB) == 0) return true;
    std::this_thread::sleep_for(std::chrono::milliseconds{50});
  }
  return false;
}

std::filesystem::path lock_file(const std::filesystem::path& folder) { return folder / "bursar.lock"; }

// The lock holds the settings that no reload may change, for `serve --check`.
Fd lock_state_folder(const ServerSettings& settings) {
  const std::filesystem::path& folder = settings.state;
  Fd lock;
  try {
    make_state_folder(folder);
    // Only the servers of format 1, whose stores have no id, left it empty.
    if (std::filesystem::exists(lock_file(folder)) && std::filesystem::is_empty(lock_file(folder))) {
      StoreBinding::expect_any_store(folder);
    }
    lock = open_file(lock_file(folder), O_RDWR | O_CREAT | O_NOFOLLOW);
  } catch (const std::system_error& error) {
    throw InputError{fmt::format("cannot keep state in {} ({}): choose another folder with --state", folder.string(),
                                 error.code().message())};
  }
  if (!lock_soon(lock)) {
    throw InputError{fmt::format("another server is already using {}: stop it, or choose another folder with --state",
                                 folder.string())};
  }
  const std::string fixed = settings.fixed_part();
  write_all(lock.get(), fixed);
  or_throw(ftruncate(lock.get(), std::ssize(fixed)), "ftruncate");
  return lock;
}

// Empty unless a server is using the folder, and this user may see its lock.
std::string fixed_part_in_use(const std::filesystem::path& folder) {
  const Fd lock{open(lock_file(folder).c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW)};
  return lock && flock(lock.get(), LOCK_SH | LOCK_NB) != 0 ? read_all(lock.get()) : "";
}

// Each run and each follower of a log holds a file open.
void allow_most_open_files() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

// Blocked before any thread starts, so that they reach only sigwait.
sigset_t block_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGTERM, SIGINT, SIGHUP}) sigaddset(&signals, signal);
  sigset_t blocked = signals;
  // These two are to be errors of the write that causes them.
  for (const int signal : {SIGPIPE, SIGXFSZ}) sigaddset(&blocked, signal);
  pthread_sigmask(SIG_BLOCK, &blocked, nullptr);
  return signals;
}

void wait_for_stop(Server& server, const sigset_t& signals) {
  for (int signal = 0; sigwait(&signals, &signal) == 0 && signal == SIGHUP;) {
    try {
      server.reload();
      log_info("reloaded the configuration");
    } catch (const std::exception& error) {
      log_error("kept the configuration as it was: {}", error.what());
    }
  }
}

// Reads all of the configuration, and starts nothing.
Clusters configure(Server& server) {
  server.add_access();
  Clusters clusters = server.make_clusters();
  server.configuration().refuse_unknown_keys();
  return clusters;
}

// The control thread and the features' own, stopped in an order in which none outlives what it uses.
class Running {
 public:
  explicit Running(Server& server) : server_{server}, control_{[&server] { server.loop().run(); }} {
    pthread_setname_np(control_.native_handle(), "control");
  }
  Running(const Running&) = delete;
  Running& operator=(const Running&) = delete;
  ~Running() {
    server_.tasks().inbox().close();
    control_.join();
    server_.observers().stopping();
    server_.tasks().stop_workers();
  }

 private:
  Server& server_;
  std::jthread control_;
};

}  // namespace

void make_state_folder(const std::filesystem::path& folder) {
  if (std::filesystem::exists(folder)) return;
  if (folder.has_relative_path()) make_state_folder(folder.parent_path());
  if (std::filesystem::create_directory(folder) && geteuid() == 0) chmod(folder.c_str(), 0755);
}

void check_configuration(const ServeOptions& flags) {
  Server server{flags, Surroundings::real()};
  configure(server);
  const std::string running = fixed_part_in_use(server.options().state);
  if (!running.empty()) refuse_change_of_fixed_part(running, *server.settings());
}

std::filesystem::path state_folder_of(const ServeOptions& flags) {
  return Server{flags, Surroundings::real()}.options().state;
}

void serve(const ServeOptions& flags) {
  const sigset_t signals = block_signals();
  allow_most_open_files();
  Fd lock;  // Held until the server is quite gone.
  Server server{flags, Surroundings::real()};
  Clusters clusters = configure(server);
  lock = lock_state_folder(*server.settings());
  try {
    server.loop().start(std::move(clusters));
  } catch (const StoreError& error) {
    // No InputError: a service manager should try again, since the database may only be late to start.
    throw std::runtime_error{
        fmt::format("cannot open the store ({}): mend it, or check --state and --database", error.what())};
  }
  const Running running{server};
  server.observers().serving();
  log_info("bursar {} is serving, with its store in {}", version_text(), server.store_address().describe());
  for (const std::string& note : standing_notes(*server.settings())) log_info("{}", note);
  wait_for_stop(server, signals);
  log_info("stopping; running jobs go on");
}

}  // namespace bursar
