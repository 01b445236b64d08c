#pragma once

#include <functional>
#include <string>
#include <vector>

#include "cli/framework/command.hpp"
#include "setup/machine.hpp"
#include "setup/system.hpp"

namespace bursar {

// What a command will change on this machine. A step is added only where the machine is not yet as it should be, and a
// service is stopped before its files are written, so that a second run finishes what a first one left.
class Steps {
 public:
  void add(std::string text, std::function<void()> run);

  void install(std::vector<std::string> packages);
  void write(const setup::File& file);  // What it replaces stays beside it, with ~ after its name.
  void remove(const std::filesystem::path& path);
  void stop(const std::string& unit);
  void disable(const std::string& unit);
  void start(const std::string& unit);  // Now and at each boot.
  void make_logical_gpus(const setup::Machine& machine);

  // Shows them, and asks on a terminal. False after --dry-run or a no.
  [[nodiscard]] bool carry_out(const Arguments& arguments) const;

 private:
  struct Step {
    std::string text;
    std::function<void()> run;
  };

  std::vector<Step> steps_;
  std::vector<std::string> stopped_;
};

bool differs(const setup::File& file);

}  // namespace bursar
