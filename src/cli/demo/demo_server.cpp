#include "cli/demo/demo_server.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <thread>
#include <utility>
#include <vector>

#include "cli/demo/story.hpp"
#include "cli/framework/output.hpp"
#include "cli/framework/program.hpp"
#include "cli/jobs/job_id.hpp"
#include "formats/text.hpp"
#include "os/child.hpp"
#include "os/error.hpp"
#include "os/fd.hpp"

namespace bursar {
namespace {

constexpr std::chrono::seconds kDemoStartTimeout{30};

// With runs of seconds, a week's window would show every standing as 0.00, and every job would be a debug job.
constexpr std::string_view kDemoConfiguration = "policy:\n  window: 10m\n  debug_min_runtime: 0s\n";

std::string demo_budgets() {
  std::string text = "budget,share\n";
  for (const Team& team : kTeams) text += fmt::format("{},{}%\n", team.name, team.percent);
  return text;
}

std::string written_file(const std::filesystem::path& path, std::string_view text) {
  write_all(open_file(path, O_WRONLY | O_CREAT | O_EXCL).get(), text);
  return path;
}

// In a session of its own, so that Ctrl-C reaches only the demo, which then clears up in order.
pid_t spawn_server(const std::vector<std::string>& command, const std::filesystem::path& log, const Fd& held,
                   bool may_outlive) {
  const std::vector<char*> argv = null_terminated(command);
  const Fd output = open_file(log, O_WRONLY | O_CREAT | O_APPEND);
  const pid_t child = or_throw(fork(), "cannot start the demo's server");
  if (child != 0) return child;
  setsid();
  if (!may_outlive) prctl(PR_SET_PDEATHSIG, SIGTERM);
  reset_signals();
  dup2(held.get(), STDIN_FILENO);
  dup2(output.get(), STDOUT_FILENO);
  dup2(output.get(), STDERR_FILENO);
  close_descriptors_from(STDERR_FILENO + 1);
  execv(argv.front(), argv.data());
  _exit(EXIT_FAILURE);
}

}  // namespace

DemoServer::DemoServer(std::filesystem::path folder)
    : folder_{std::move(folder)}, client_{parse_endpoint("unix:" + (folder_ / "bursar.sock").string())} {}

std::filesystem::path DemoServer::new_folder() {
  std::string name = std::filesystem::absolute(std::filesystem::temp_directory_path()) / "bursar-demo-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw_errno("cannot make a folder for the demo");
  return name;
}

void DemoServer::start(const std::string& listen) {
  std::vector<std::string> command{companion_program("bursar-server"),
                                   "serve",
                                   "--state=" + folder_.string(),
                                   fmt::format("--logical-gpus={}", kDemoGpus),
                                   "--config=" + written_file(folder_ / "bursar.yaml", kDemoConfiguration),
                                   "--budgets=" + written_file(folder_ / "budgets.csv", demo_budgets())};
  if (!listen.empty()) command.push_back("--listen=" + listen);
  const std::filesystem::path log = folder_ / "server.log";
  Pipe life = make_pipe();
  process_ = spawn_server(command, log, life.writing, !listen.empty());
  life.writing.reset();
  alive_ = std::move(life.reading);

  const auto deadline = std::chrono::steady_clock::now() + kDemoStartTimeout;
  while (!is_ready()) {
    if (!is_running() || std::chrono::steady_clock::now() > deadline) {
      const std::vector<std::string> lines = split_list(read_all(open_file(log, O_RDONLY).get()), "\n");
      throw std::runtime_error("the demo's server did not start: " +
                               (lines.empty() ? "it said nothing" : lines.back()));
    }
    std::this_thread::sleep_for(std::chrono::milliseconds{20});
  }
}

bool DemoServer::is_ready() const {
  try {
    return client_.get("/v1/status").at("clusters").at(0).at("synced") == true;
  } catch (const Unreachable&) {
    return false;
  }
}

void DemoServer::end_jobs() const {
  const json::array live = client_.list("/v1/jobs");
  for (const json::value& job : live) {
    try {
      client_.post(job_target(job.at("id").as_int64(), "/cancel"));
    } catch (const Refused&) {
      continue;  // It ended meanwhile.
    }
  }
  for (const json::value& job : live) client_.send({.target = job_target(job.at("id").as_int64(), "/wait")});
}

pid_t DemoServer::keep(const Interrupts& interrupts) {
  const Fd nowhere = open_file("/dev/null", O_RDWR);
  if (const pid_t keeper = or_throw(fork(), "cannot leave the demo running"); keeper != 0) {
    kept_ = true;
    return keeper;
  }
  setsid();
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) dup2(nowhere.get(), stream);
  while (!interrupts.wait(std::chrono::seconds{5}) && is_running()) {
  }
  clear_up();
  std::_Exit(EXIT_SUCCESS);
}

bool DemoServer::is_running() const {
  pollfd ended{.fd = alive_.get(), .events = POLLIN};
  return alive_ && poll(&ended, 1, 0) == 0;
}

void DemoServer::clear_up() const {
  if (is_running()) {
    try {
      end_jobs();
    } catch (const std::exception& failure) {
      print_note(failure.what());
    }
    kill(process_, SIGTERM);
    read_all(alive_.get());
  }
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

DemoServer::~DemoServer() {
  if (!kept_) clear_up();
}

}  // namespace bursar
