#include "formats/output_file.hpp"

#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "formats/input_error.hpp"
#include "formats/text.hpp"

namespace bursar {
namespace {

constexpr std::size_t kBytesBuffered = std::size_t{1} << 16U;

}  // namespace

OutputFile::OutputFile(std::filesystem::path path)
    : path_(std::move(path)), draft_(fmt::format("{}.{}.part", path_.string(), getpid())) {
  std::error_code ignored;  // Opening the file reports it.
  std::filesystem::create_directories(path_.parent_path(), ignored);
  file_.reset(std::fopen(draft_.c_str(), "wxe"));
  if (!file_) {  // NOLINT(clang-analyzer-unix.Stream): it does not see that `file_` closes it.
    throw InputError(fmt::format("cannot write {}: {}; choose another folder", terminal_safe(path_.string()),
                                 std::generic_category().message(errno)));
  }
}

OutputFile::~OutputFile() {
  std::error_code ignored;
  std::filesystem::remove(draft_, ignored);
}

void OutputFile::write(std::string_view text) {
  buffer_.append(text);
  if (buffer_.size() >= kBytesBuffered) flush();
}

void OutputFile::finish() {
  flush();
  if (std::fflush(file_.get()) != 0 || std::rename(draft_.c_str(), path_.c_str()) != 0) fail();
}

void OutputFile::flush() {
  if (std::fwrite(buffer_.data(), 1, buffer_.size(), file_.get()) != buffer_.size()) fail();
  buffer_.clear();
}

void OutputFile::fail() const {
  const int error = errno;
  throw std::system_error(error, std::generic_category(), "cannot write " + terminal_safe(path_.string()));
}

void write_text_file(const std::filesystem::path& path, std::string_view text) {
  OutputFile file{path};
  file.write(text);
  file.finish();
}

}  // namespace bursar
