#include "os/child.hpp"

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

namespace bursar {

std::vector<char*> null_terminated(std::span<const std::string> strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): exec does not write to them.
  for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

int exit_code_of(int wait_status) {
  return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

std::vector<std::string> own_environment() {
  std::vector<std::string> variables;
  for (char* const* variable = environ; *variable != nullptr; ++variable) variables.emplace_back(*variable);
  return variables;
}

std::filesystem::path own_program_folder() { return std::filesystem::read_symlink("/proc/self/exe").parent_path(); }

std::filesystem::path companion_program(std::string_view name) {
  const std::filesystem::path here = own_program_folder();
  for (const char* folder : {".", "../libexec/bursar", "../../bin"}) {
    std::error_code unreadable;
    const std::filesystem::path program = (here / folder / name).lexically_normal();
    if (std::filesystem::exists(program, unreadable)) return program;
  }
  throw std::runtime_error{std::string{name} + " is not in " + here.string() +
                           " or ../libexec/bursar: install it there"};
}

void reset_signals() noexcept {
  for (int signal = 1; signal < NSIG; ++signal) static_cast<void>(std::signal(signal, SIG_DFL));
  sigset_t none;
  ::sigemptyset(&none);
  ::pthread_sigmask(SIG_SETMASK, &none, nullptr);
}

void close_descriptors_from(int first) noexcept {
  if (::close_range(static_cast<unsigned>(first), ~0U, 0) == 0) return;
  rlimit limit{};  // Linux before 5.9.
  ::getrlimit(RLIMIT_NOFILE, &limit);
  for (auto fd = static_cast<rlim_t>(first); fd < limit.rlim_cur; ++fd) ::close(static_cast<int>(fd));
}

}  // namespace bursar
