// Starts a step's tasks as its own children, since all of a job's nodes are this machine.

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <map>
#include <thread>
#include <utility>

#include "cli/slurm/slurm_commands.hpp"
#include "cli/slurm/step.hpp"
#include "formats/text.hpp"
#include "os/child.hpp"
#include "os/error.hpp"
#include "os/processes.hpp"

namespace bursar {
namespace {

constexpr int kNoSuchProgram = 127;
constexpr std::size_t kPieceBytes = 65536;

std::string read_piece(int fd) {
  std::string piece(kPieceBytes, '\0');
  piece.resize(std::max<ssize_t>(0, uninterrupted([&] { return ::read(fd, piece.data(), piece.size()); })));
  return piece;
}

bool try_writing(int fd, std::string_view bytes) {
  try {
    write_all(fd, bytes);
    return true;
  } catch (const std::system_error&) {
    return false;
  }
}

// Closing `from` on a failure gives the task the broken pipe.
void copy_labelled(Fd from, const Fd& to, const std::string& label) {
  std::string line;
  for (std::string piece; !(piece = read_piece(from.get())).empty();) {
    std::string lines;
    for (const char letter : piece) {
      line += letter;
      if (letter == '\n' || line.size() >= kPieceBytes) lines += label + std::exchange(line, "");
    }
    if (!try_writing(to.get(), lines)) return;
  }
  if (!line.empty()) try_writing(to.get(), label + line + '\n');
}

void copy_input_to_all(std::vector<Fd> tasks) {
  for (std::string piece; !tasks.empty() && !(piece = read_piece(STDIN_FILENO)).empty();) {
    std::erase_if(tasks, [&](const Fd& task) { return !try_writing(task.get(), piece); });
  }
}

class RunningStep {
 public:
  RunningStep(const SrunOptions& options, const Step& step) : options_{options}, step_{step} {
    ::sigemptyset(&signals_);
    for (const int signal : {SIGCHLD, SIGALRM, SIGPIPE, SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2}) {
      ::sigaddset(&signals_, signal);
    }
    ::sigprocmask(SIG_BLOCK, &signals_, nullptr);
  }

  int run() {
    for (const StepTask& task : step_.tasks) start(task);
    // Only now, since a process with threads cannot safely fork.
    std::vector<std::jthread> copiers;
    copiers.reserve(labelled_.size());
    for (Labelled& each : labelled_)
      copiers.emplace_back(copy_labelled, std::move(each.from), std::move(each.to), each.label);
    if (!inputs_.empty()) std::thread{copy_input_to_all, std::move(inputs_)}.detach();
    ::alarm(static_cast<unsigned>(options_.time_limit_seconds));
    while (!live_.empty()) follow(::sigwaitinfo(&signals_, nullptr));
    return exit_code_;
  }

 private:
  struct Labelled {
    Fd from;
    Fd to;
    std::string label;
  };

  // Never emptied, since a job that was preempted comes back to it.
  [[nodiscard]] Fd destination(const std::string& pattern, int stream, const StepTask& task) const {
    if (pattern.empty() || pattern == "all") return Fd{or_throw(::fcntl(stream, F_DUPFD_CLOEXEC, 3), "dup")};
    const std::filesystem::path name = pattern == "none" ? "/dev/null" : task_file(pattern, step_, task);
    return open_file(options_.directory / name, O_WRONLY | O_CREAT | O_APPEND, 0666);
  }

  Fd output_of(const std::string& pattern, int stream, const StepTask& task) {
    Fd to = destination(pattern, stream, task);
    if (!options_.label) return to;
    Pipe pipe = make_pipe();
    const std::size_t width = std::to_string(step_.tasks.size() - 1).size();
    labelled_.push_back({std::move(pipe.reading), std::move(to), fmt::format("{:>{}}: ", task.rank, width)});
    return std::move(pipe.writing);
  }

  // Empty for srun's own.
  Fd input_of(const StepTask& task) {
    const std::string& input = options_.input;
    if (all_digits(input) && input == std::to_string(task.rank)) return {};
    if (all_digits(input) || input == "none") return open_file("/dev/null", O_RDONLY);
    if (!input.empty() && input != "all") return open_file(task_file(input, step_, task), O_RDONLY);
    struct stat status{};
    if (step_.tasks.size() == 1 || ::fstat(STDIN_FILENO, &status) != 0 || S_ISCHR(status.st_mode)) return {};
    Pipe pipe = make_pipe();
    inputs_.push_back(std::move(pipe.writing));
    return std::move(pipe.reading);
  }

  void start(const StepTask& task) {
    const std::array<Fd, 3> streams{
        input_of(task), output_of(options_.output, STDOUT_FILENO, task),
        output_of(options_.error.empty() ? options_.output : options_.error, STDERR_FILENO, task)};
    const pid_t child = or_throw(::fork(), "fork");
    if (child != 0) {
      live_.emplace(child, &task);
      return;
    }
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    reset_signals();
    for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
      if (streams.at(stream)) ::dup2(streams.at(stream).get(), stream);
    }
    const std::vector<std::string> environment = task_environment(options_, step_, task);
    const bool entered = options_.directory.empty() || ::chdir(options_.directory.c_str()) == 0;
    const std::vector<char*> argv = null_terminated(options_.command);
    std::vector<char*> envp = null_terminated(environment);
    // The task's PATH is searched if it has one, and then its folder.
    if (std::ranges::any_of(environment, [](const std::string& each) { return each.starts_with("PATH="); }))
      environ = envp.data();
    if (entered) ::execvpe(argv.front(), argv.data(), envp.data());
    if (entered && errno == ENOENT) ::execve(argv.front(), argv.data(), envp.data());
    const std::string what = entered ? "cannot run " + options_.command.front() : "cannot enter " + options_.directory;
    try_writing(STDERR_FILENO, fmt::format("srun: error: {}\n", errno_text(what)));
    ::_exit(kNoSuchProgram);
  }

  void follow(int signal) {
    stopping_ = stopping_ || signal == SIGCONT;  // A stop begins with it, as under Slurm.
    if (signal == SIGALRM) kill_tasks();
    if (signal != SIGCHLD && signal != SIGALRM && signal != SIGPIPE && signal > 0) {
      for (const auto& [pid, task] : live_) ::kill(pid, signal);
    }
    if (sigset_t pending; ::sigpending(&pending) == 0 && ::sigismember(&pending, SIGCONT) == 1) stopping_ = true;
    int status = 0;
    for (pid_t child = 0; (child = ::waitpid(-1, &status, WNOHANG)) > 0;) {
      const auto ended = live_.extract(child);
      if (!ended) continue;
      if (live_.size() + 1 == step_.tasks.size() && options_.wait_seconds > 0)
        ::alarm(static_cast<unsigned>(options_.wait_seconds));
      if (const int code = exit_code_of(status); code != 0) fail(*ended.mapped(), code);
    }
  }

  void fail(const StepTask& task, int code) {
    try_writing(STDERR_FILENO, fmt::format("srun: error: {}: task {}: Exited with exit code {}\n",
                                           step_.nodes.at(static_cast<std::size_t>(task.node)).name, task.rank, code));
    if (!killing_ || exit_code_ == 0) exit_code_ = std::max(exit_code_, code);
    if (options_.kill_on_bad_exit) kill_tasks();
  }

  void kill_tasks() {
    if (stopping_) return;  // The task that is left may be the one that saves.
    killing_ = true;
    const auto is_task = [this](const ProcessEntry& process) { return live_.contains(process.pid); };
    for (const ProcessEntry& process : process_trees(is_task)) ::kill(process.pid, SIGKILL);
  }

  const SrunOptions& options_;
  const Step& step_;
  sigset_t signals_{};
  std::map<pid_t, const StepTask*> live_;
  std::vector<Labelled> labelled_;
  std::vector<Fd> inputs_;
  int exit_code_ = 0;
  bool killing_ = false;
  bool stopping_ = false;
};

}  // namespace

int run_srun(const std::vector<std::string>& words) {
  const SrunOptions options = read_srun_options(words);
  const Step step = allocate_step(options);
  return RunningStep{options, step}.run();
}

}  // namespace bursar
