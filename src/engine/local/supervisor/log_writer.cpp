#include "engine/local/supervisor/log_writer.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <optional>

#include "engine/local/supervisor/job_log.hpp"
#include "engine/session/terminal_host.hpp"
#include "os/error.hpp"

namespace bursar {
namespace {

// Enough reads to empty a pipe or a terminal, and so few that a process outside the job cannot keep the log writer.
constexpr int kLastReads = 64;

// Never emptied: earlier runs, earlier jobs and the rest of an array may have written there.
Fd open_output(const RunPlan& plan, const std::string& name) {
  if (name.empty()) return {};
  const std::filesystem::path path = std::filesystem::path{plan.program.directory} / name;
  const int flags = O_WRONLY | O_CREAT | O_APPEND | O_NOCTTY;
  return Fd{or_throw(::open(path.c_str(), flags, 0666), "cannot write to " + path.native())};
}

void make_job_files(const RunPlan& plan) {
  const std::filesystem::path checkpoint = plan.checkpoint();
  if (::mkdir(checkpoint.c_str(), 0755) != 0 && errno != EEXIST) throw_errno(checkpoint.native());
  if (!plan.program.script.empty()) {
    write_all(open_file(plan.file(".script"), O_WRONLY | O_CREAT | O_TRUNC, 0700).get(), plan.program.script);
  }
  // Each run counts its steps afresh. The first srun makes the file, since most jobs have none.
  if (plan.batch) ::unlink(plan.file(".steps").c_str());
}

// Closes the pipe at its end.
std::string read_pipe(Fd& pipe) {
  std::array<char, 65536> buffer;  // NOLINT(cppcoreguidelines-pro-type-member-init): read fills it.
  const ssize_t got = pipe ? ::read(pipe.get(), buffer.data(), buffer.size()) : -1;
  if (got == 0) pipe.reset();
  return {buffer.data(), got > 0 ? static_cast<std::size_t>(got) : 0};
}

class LogWriter {
 public:
  LogWriter(const RunPlan& plan, Plumbing& plumbing, JobLog& log)
      : plumbing_{plumbing},
        log_{log},
        streams_{{{std::move(plumbing.output.reading), open_output(plan, plan.program.output)},
                  {std::move(plumbing.error.reading), {}}}},
        notices_{std::move(plumbing.notices.reading)},
        awaits_notices_{!plan.cgroups.memory.empty()} {
    if (streams_[1].pipe) streams_[1].file = open_output(plan, plan.program.error);
    for (const Fd* pipe : {&streams_[0].pipe, &streams_[1].pipe, &notices_}) {
      if (*pipe) set_nonblocking(pipe->get());
    }
    if (!plumbing.terminal_master) return;
    terminal_.emplace(std::move(plumbing.terminal_master), std::move(plumbing.terminal_listener),
                      log_.last(TerminalHost::kScrollback), log_.size(), plan.file(".folder"));
    if (plan.run > 1) {
      record(
          "\r\nbursar: resumed. The folder, history and scrollback are back; programs and their memory are not.\r\n");
    }
  }

  void work() {
    while (notices_ && (terminal_ || awaits_notices_ || streams_[0].pipe || streams_[1].pipe)) {
      std::vector<pollfd> watched;
      for (const Fd* pipe : {&streams_[0].pipe, &streams_[1].pipe, &notices_}) {
        watched.push_back({pipe->get(), POLLIN, 0});
      }
      if (terminal_) terminal_->watch(watched);
      ::poll(watched.data(), watched.size(), -1);
      relay();
    }
    for (int reads = 0; reads < kLastReads && relay();) ++reads;
    for (Stream& stream : streams_) {
      // A file server may tell of a full disk or quota only now.
      on_output_file(stream.file, [&] { or_throw(::close(stream.file.release()), "close"); });
    }
    log_.finish();
    if (terminal_) terminal_->finish();
  }

 private:
  struct Stream {
    Fd pipe;
    Fd file;
  };

  void record(std::string_view bytes) {
    log_.append(bytes);
    if (terminal_) terminal_->show(bytes);
  }

  // The job fails, as it would have in a shell.
  void on_output_file(Fd& file, const auto& act) {
    try {
      if (file) act();
    } catch (const std::system_error& failure) {
      file.reset();
      record("\nbursar: cannot write to the job's --output or --error: " + failure.code().message() + '\n');
      plumbing_.complain("its output could not be written", failure);
    }
  }

  // Returns whether there was anything to write down.
  bool relay() {
    std::size_t relayed = 0;
    const auto pass_on = [&](const std::string& bytes, Fd& file) {
      record(bytes);
      on_output_file(file, [&] { write_all(file.get(), bytes); });
      relayed += bytes.size();
    };
    for (Stream& stream : streams_) pass_on(read_pipe(stream.pipe), stream.file);
    const std::string notice = read_pipe(notices_);
    if (terminal_) pass_on(terminal_->read_output(), streams_[0].file);
    record(notice);
    if (terminal_) {
      terminal_->note_folder();
      terminal_->serve_clients();
    }
    return relayed > 0;
  }

  const Plumbing& plumbing_;
  JobLog& log_;
  std::array<Stream, 2> streams_;
  Fd notices_;
  bool awaits_notices_;  // That a process was killed for memory is known only once it is gone.
  std::optional<TerminalHost> terminal_;
};

}  // namespace

void become_log_writer(const RunPlan& plan, Plumbing& plumbing) {
  std::optional<JobLog> log;
  try {
    ::prctl(PR_SET_NAME, "bursar-log");
    for (Fd* others :
         {&plumbing.output.writing, &plumbing.error.writing, &plumbing.notices.writing, &plumbing.terminal_slave}) {
      others->reset();
    }
    become_owner(plan);
    log.emplace(plan.file(".log"), plan.log_limit, plan.run == 1);
    make_job_files(plan);
    LogWriter log_writer{plan, plumbing, *log};
    write_all(plumbing.gate.writing.get(), std::string(plan.rank_count(), 'g'));
    log_writer.work();
    ::_exit(0);
  } catch (const std::exception& failure) {
    if (log) log->append(std::string{"bursar: "} + failure.what() + '\n');
    plumbing.complain("its files could not be made", failure);
    ::_exit(1);
  }
}

}  // namespace bursar
