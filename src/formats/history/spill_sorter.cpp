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
  descriptor_ = ::mkstemp(path.data());
  if (descriptor_ < 0) fail_to_spill();
  ::unlink(path.c_str());
}

SpillFile::~SpillFile() { ::close(descriptor_); }

void SpillFile::append(std::span<const std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
    if (written < 0) fail_to_spill();
    bytes = bytes.subspan(static_cast<std::size_t>(written));
  }
}

void SpillFile::read(std::uint64_t offset, std::span<std::byte> bytes) const {
  if (::pread(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset)) != std::ssize(bytes))
    fail_to_spill();
}

}  // namespace bursar::history
