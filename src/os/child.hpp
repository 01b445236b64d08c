#pragma once

// The pieces of starting a child process. Most callers want run_program.

#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace bursar {

// An argv or envp that points into `strings`.
std::vector<char*> null_terminated(std::span<const std::string> strings);

// A wait status as a shell reports it: 128 + N after signal N.
int exit_code_of(int wait_status);

// This process's, as NAME=value.
std::vector<std::string> own_environment();

// The folder of the running executable, where bursar's other programs are.
std::filesystem::path own_program_folder();

// One of those programs, in the build folder or as it is installed.
std::filesystem::path companion_program(std::string_view name);

// Both are safe between fork and exec.
void reset_signals() noexcept;
void close_descriptors_from(int first) noexcept;

}  // namespace bursar
