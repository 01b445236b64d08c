#pragma once

#include <sys/types.h>

#include <filesystem>
#include <string>

#include "cli/client/client.hpp"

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
  void keep() { kept_ = true; }

  [[nodiscard]] const Client& client() const { return client_; }
  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }
  [[nodiscard]] pid_t process() const { return process_; }

 private:
  [[nodiscard]] bool is_ready() const;
  void end_jobs() const;

  std::filesystem::path folder_;
  Client client_;
  pid_t process_ = 0;
  bool kept_ = false;
};

}  // namespace bursar
