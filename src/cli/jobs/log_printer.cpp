#include "cli/jobs/log_printer.hpp"

#include <unistd.h>

#include <utility>

#include "cli/jobs/job_id.hpp"
#include "formats/json.hpp"
#include "formats/text.hpp"
#include "os/fd.hpp"

namespace bursar {
namespace {

constexpr std::string_view kControlSequence = "\x1b[";
constexpr std::size_t kMostHeld = std::size_t{1} << 20U;

std::string without_colours(std::string_view text) {
  std::string plain;
  for (auto at = text.find(kControlSequence); at != std::string_view::npos; at = text.find(kControlSequence)) {
    const std::size_t end = text.find_first_not_of("0123456789;:", at + kControlSequence.size());
    const bool colour = end != std::string_view::npos && text[end] == 'm';
    plain += text.substr(0, colour ? at : at + 1);
    text.remove_prefix(colour ? end + 1 : at + 1);
  }
  return plain.append(text);
}

// A return stays, for progress bars: it can overwrite only the log's own line.
std::string log_as_text(std::string_view bytes) {
  const std::string plain = without_colours(bytes);
  std::string text;
  for (const std::string_view part : split(plain, '\r')) text += terminal_safe_lines(part) + '\r';
  text.pop_back();
  return text;
}

bool is_own_job(const Client& client, std::int64_t job) {
  return client.get(job_target(job)).at("person") == client.get("/v1/me").at("person");
}

}  // namespace

LogPrinter::LogPrinter(const Client& client, std::int64_t job)
    : as_text_{isatty(STDOUT_FILENO) != 0 && !is_own_job(client, job)} {}

void LogPrinter::print(std::string_view bytes) {
  if (!as_text_) {
    write_all(STDOUT_FILENO, bytes);
    return;
  }
  held_ += bytes;
  // No character or colour holds a space or the end of a line, so the text can be cut after any of them.
  const std::size_t whole = held_.size() > kMostHeld ? held_.size() : held_.find_last_of(" \r\n") + 1;
  write_all(STDOUT_FILENO, log_as_text(std::string_view{held_}.substr(0, whole)));
  held_.erase(0, whole);
}

void LogPrinter::finish() { write_all(STDOUT_FILENO, log_as_text(std::exchange(held_, {}))); }

}  // namespace bursar
