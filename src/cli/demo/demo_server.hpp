#pragma once

#include <sys/types.h>

#include <filesystem>
#include <string>

#include "cli/client/client.hpp"
#include "cli/framework/interrupts.hpp"
#include "os/fd.hpp"

namespace bursar {

// A real `bursar serve` in a folder of its own. Unless kept, it goes with this object: jobs, server and folder.
class DemoServer {
 public:
  explicit DemoServer(std::filesystem::path folder);
  DemoServer(const DemoServer&) = delete;
  DemoServer& operator=(const DemoServer&) = delete;
  ~DemoServer();

  static std::filesystem::path new_folder();

  // Returns once it schedules. With an address to listen on it serves the dashboard, and may outlive this process.
  void start(const std::string& listen);

  // Hands it to a process in the background, which clears up when it is killed. Returns that process.
  pid_t keep(const Interrupts& interrupts);

  [[nodiscard]] const Client& client() const { return client_; }
  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }

 private:
  [[nodiscard]] bool is_ready() const;
  [[nodiscard]] bool is_running() const;
  void end_jobs() const;
  void clear_up() const;

  std::filesystem::path folder_;
  Client client_;
  pid_t process_ = 0;
  Fd alive_;  // A pipe that only the server holds. Unlike waitpid, it also serves a keeper that is not its parent.
  bool kept_ = false;
};

}  // namespace bursar
