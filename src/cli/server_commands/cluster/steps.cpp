#include "cli/server_commands/cluster/steps.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <algorithm>
#include <stdexcept>

#include "cli/framework/output.hpp"
#include "os/error.hpp"
#include "setup/layout.hpp"

namespace bursar {
namespace {

// Linux keeps it for local use, so no driver answers there.
constexpr unsigned kLogicalGpuMajor = 60;

std::filesystem::path logical_gpu_file(int gpu) { return fmt::format("{}/gpu{}", setup::kLogicalGpus, gpu); }

void systemctl(std::vector<std::string> words, const std::string& unit) {
  words.insert(words.begin(), "systemctl");
  words.push_back(unit + ".service");
  setup::run_or_throw(std::move(words));
}

}  // namespace

bool differs(const setup::File& file) { return setup::content_of(file.path) != file.content; }

void Steps::add(std::string text, std::function<void()> run) { steps_.push_back({std::move(text), std::move(run)}); }

void Steps::install(std::vector<std::string> packages) {
  std::erase_if(packages, [](const std::string& package) { return !setup::package_version(package).empty(); });
  if (packages.empty()) return;
  add(fmt::format("install {} with apt", fmt::join(packages, ", ")), [packages] { setup::install_packages(packages); });
}

void Steps::write(const setup::File& file) {
  if (!differs(file)) return;
  const std::optional<std::string> old = setup::content_of(file.path);
  add(fmt::format(fmt::runtime(old ? "replace {0}, and keep the old one as {0}~" : "write {0}"), file.path.string()),
      [file, old] {
        if (old) setup::write_file({.path = file.path.string() + '~', .content = *old, .mode = 0600});
        setup::write_file(file);
      });
}

void Steps::remove(const std::filesystem::path& path) {
  if (!std::filesystem::exists(std::filesystem::symlink_status(path))) return;
  add("remove " + path.string(), [path] { std::filesystem::remove_all(path); });
}

void Steps::stop(const std::string& unit) {
  stopped_.push_back(unit);
  if (setup::is_active(unit)) add("stop " + unit, [unit] { systemctl({"stop"}, unit); });
}

void Steps::disable(const std::string& unit) {
  if (!setup::is_active(unit) && !setup::is_enabled(unit)) return;
  add("stop and disable " + unit, [unit] { systemctl({"disable", "--now"}, unit); });
}

void Steps::start(const std::string& unit) {
  if (std::ranges::count(stopped_, unit) == 0 && setup::is_active(unit) && setup::is_enabled(unit)) return;
  add("enable and start " + unit, [unit] {
    setup::run_or_throw({"systemctl", "daemon-reload"});
    systemctl({"enable", "--now"}, unit);
  });
}

// Slurm wants a device file for each GPU, and forbids a job those of the others.
void Steps::make_logical_gpus(const setup::Machine& machine) {
  const auto exists = [](int gpu) { return std::filesystem::exists(logical_gpu_file(gpu)); };
  if (!machine.logical || std::ranges::all_of(machine.gpus, exists)) return;
  add(fmt::format("make a device file for each logical GPU in {}", setup::kLogicalGpus), [gpus = machine.gpus, exists] {
    setup::make_folders(setup::kLogicalGpus);
    for (const int gpu : gpus) {
      if (exists(gpu)) continue;
      const std::filesystem::path file = logical_gpu_file(gpu);
      or_throw(::mknod(file.c_str(), S_IFCHR | 0600, makedev(kLogicalGpuMajor, static_cast<unsigned>(gpu))),
               file.string());
    }
  });
}

bool Steps::carry_out(const Arguments& arguments) const {
  const bool dry_run = arguments.has("dry-run");
  const std::string_view heading = dry_run ? "This would:" : "This will:";
  fmt::print("{}\n", steps_.empty() ? "There is nothing to change." : heading);
  for (const Step& step : steps_) print_text(fmt::format("  - {}\n", step.text));
  flush_output();
  if (dry_run || (!steps_.empty() && !confirm("Go on?"))) return false;
  for (const Step& step : steps_) {
    try {
      step.run();
    } catch (const std::exception& error) {
      throw std::runtime_error{fmt::format("could not {}: {}; mend that, and run this again", step.text, error.what())};
    }
  }
  return true;
}

}  // namespace bursar
