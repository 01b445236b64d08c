#include "setup/system.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <stdexcept>

#include "formats/text.hpp"
#include "os/error.hpp"
#include "os/fd.hpp"
#include "os/run_program.hpp"
#include "setup/layout.hpp"

namespace bursar::setup {
namespace {

void run_to_success(const Invocation& invocation) {
  const ProgramResult result = run_program(invocation);
  if (result.ok()) return;
  throw std::runtime_error{fmt::format("`{}` failed: {}", fmt::join(invocation.command, " "), result.complaint())};
}

std::string release_of(const std::string& version) {
  return version.substr(0, version.find('.', version.find('.') + 1));
}

bool systemctl_agrees(const std::string& verb, const std::string& unit) {
  return run_program({.command = {"systemctl", verb, unit + ".service"}}).ok();
}

}  // namespace

std::optional<std::string> content_of(const std::filesystem::path& path) {
  if (!std::filesystem::exists(path)) return std::nullopt;
  return read_all(open_file(path, O_RDONLY).get());
}

bool is_marked(const std::filesystem::path& path) { return content_of(path).value_or("").starts_with(kMark); }

void make_folders(const std::filesystem::path& folder) {
  if (std::filesystem::exists(folder)) return;
  make_folders(folder.parent_path());
  std::filesystem::create_directory(folder);
  or_throw(::chmod(folder.c_str(), 0755), folder.string());
}

void write_file(const File& file) {
  const std::optional<UnixUser> owner = user_named(file.owner);
  if (!owner) throw std::runtime_error{fmt::format("there is no user {} to own {}", file.owner, file.path.string())};
  make_folders(file.path.parent_path());
  const std::string draft = file.path.string() + ".part";
  std::filesystem::remove(draft);
  const Fd opened = open_file(draft, O_WRONLY | O_CREAT | O_EXCL);
  write_all(opened.get(), file.content);
  or_throw(::fchown(opened.get(), owner->uid, owner->gid), draft);
  or_throw(::fchmod(opened.get(), file.mode), draft);
  or_throw(::fsync(opened.get()), draft);
  std::filesystem::rename(draft, file.path);
}

void run_or_throw(std::vector<std::string> command) {
  run_to_success({.command = std::move(command), .timeout = std::chrono::minutes{3}});
}

void scontrol(std::vector<std::string> words) {
  words.insert(words.begin(), "scontrol");
  run_to_success({.command = std::move(words), .extra_environment = {fmt::format("SLURM_CONF={}", kSlurmConf)}});
}

std::string package_version(const std::string& package) {
  constexpr std::string_view kInstalled = "installed ";
  const std::string answer =
      run_program({.command = {"dpkg-query", "--show", "--showformat=${db:Status-Status} ${Version}", package}}).output;
  return answer.starts_with(kInstalled) ? answer.substr(kInstalled.size()) : "";
}

std::string slurm_release() { return release_of(package_version("slurmd")); }

std::string slurm_release_on_offer() {
  constexpr std::string_view kField = "\nVersion: ";
  const std::string record = run_program({.command = {"apt-cache", "show", "--no-all-versions", "slurmd"}}).output;
  const std::size_t at = record.find(kField);
  return at == std::string::npos ? "" : release_of(record.substr(at + kField.size()));
}

void install_packages(const std::vector<std::string>& packages) {
  Invocation apt{.command = {"apt-get", "update"},
                 .extra_environment = {"DEBIAN_FRONTEND=noninteractive"},
                 .timeout = std::chrono::hours{1}};
  run_program(apt);  // One stale source fails it, and the rest are good all the same.
  apt.command = {"apt-get", "install", "--yes", "--no-remove", "--option=DPkg::Lock::Timeout=600"};
  apt.command.insert(apt.command.end(), packages.begin(), packages.end());
  run_to_success(apt);
}

bool has_unit(const std::string& unit) { return systemctl_agrees("cat", unit); }
bool is_active(const std::string& unit) { return systemctl_agrees("is-active", unit); }
bool is_enabled(const std::string& unit) { return systemctl_agrees("is-enabled", unit); }

std::string host_name() {
  utsname system{};
  ::uname(&system);
  return std::string{split(&system.nodename[0], '.').front()};
}

}  // namespace bursar::setup
