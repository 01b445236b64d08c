#pragma once

#include <fmt/format.h>

#include <cstdio>
#include <filesystem>
#include <memory>
#include <string_view>

namespace bursar {

// A file that appears under its name, whole, when it is finished, or not at all.
class OutputFile {
 public:
  explicit OutputFile(std::filesystem::path path);  // Makes its folder.
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  void write(std::string_view text);

  template <typename... Arguments>
  void print(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    fmt::format_to(fmt::appender{buffer_}, format, std::forward<Arguments>(arguments)...);
    write({});
  }

  void finish();

 private:
  void flush();
  [[noreturn]] void fail() const;

  std::filesystem::path path_;
  std::filesystem::path draft_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_{nullptr, std::fclose};
  fmt::memory_buffer buffer_;
};

void write_text_file(const std::filesystem::path& path, std::string_view text);

}  // namespace bursar
