#pragma once

#include <poll.h>

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "engine/local/run/terminal_frames.hpp"
#include "engine/local/supervisor/job_log.hpp"
#include "os/fd.hpp"

namespace bursar {

// Shares a job's pseudo-terminal among whoever is attached. The job never waits for them.
class TerminalHost {
 public:
  TerminalHost(Fd master, Fd listener, const JobLog& earlier_runs, std::filesystem::path folder_file);

  void watch(std::vector<pollfd>& watched) const;
  std::string read_output();  // What the job has printed, if anything.
  void show(std::string_view bytes);
  void serve_clients();
  void note_folder();  // Where the job's shell is now, for the next run.
  void finish();

 private:
  struct Client {
    Fd socket;
    bool watching = false;
    std::string received;
    std::string unsent;
  };

  void receive(Client& client);
  void start_output(Client& client, std::string_view position) const;
  void obey(Client& client, const TerminalFrame& frame);

  Fd master_;
  bool hung_up_ = false;
  Fd listener_;
  std::vector<Client> clients_;
  std::string keys_;
  std::string scrollback_;
  std::uint64_t run_start_;  // This and the next are positions in the job's output.
  std::uint64_t end_ = run_start_;
  std::filesystem::path folder_file_;
  std::filesystem::path folder_;
};

}  // namespace bursar
