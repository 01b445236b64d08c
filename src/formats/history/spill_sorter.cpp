#include "formats/history/spill_sorter.hpp"

#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <system_error>

namespace bursar::history {
namespace {

[[noreturn]] void fail_to_spill() {
  throw std::system_error{errno, std::generic_category(), "cannot sort in TMPDIR; point it at a disk with room"};
}

}  // namespace

SpillFile::SpillFile() {
  std::string path = (std::filesystem::temp_directory_path() / "bursar-import-XXXXXX").string();
  const int descriptor = ::mkstemp(path.data());
  if (descriptor < 0) fail_to_spill();
  ::unlink(path.c_str());
  file_.reset(::fdopen(descriptor, "w+"));
  if (!file_) fail_to_spill();
}

void SpillFile::append(std::span<const std::byte> bytes) {
  if (std::fwrite(bytes.data(), 1, bytes.size(), file_.get()) != bytes.size() || std::fflush(file_.get()) != 0) {
    fail_to_spill();
  }
}

void SpillFile::read(std::uint64_t offset, std::span<std::byte> bytes) {
  const ssize_t got = ::pread(::fileno(file_.get()), bytes.data(), bytes.size(), static_cast<off_t>(offset));
  if (got != std::ssize(bytes)) fail_to_spill();
}

}  // namespace bursar::history
