#pragma once

#include <poll.h>

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "engine/local/run/terminal_frames.hpp"
#include "os/fd.hpp"

namespace bursar {

// Shares a job's pseudo-terminal among whoever is attached. The job never waits for them.
class TerminalHost {
 public:
  static constexpr std::size_t kScrollback = std::size_t{256} << 10U;

  TerminalHost(Fd master, Fd listener, std::string earlier_runs, std::filesystem::path folder_file);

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
  void obey(Client& client, const TerminalFrame& frame);

  Fd master_;
  bool hung_up_ = false;
  Fd listener_;
  std::vector<Client> clients_;
  std::string keys_;
  std::string scrollback_;
  std::size_t shown_this_run_ = 0;
  std::filesystem::path folder_file_;
  std::filesystem::path folder_;
};

}  // namespace bursar
