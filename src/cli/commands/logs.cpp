#include <utility>

#include "cli/client/client.hpp"
#include "cli/commands/commands.hpp"
#include "cli/jobs/follow.hpp"
#include "cli/jobs/job_id.hpp"

namespace bursar {
namespace {

void keep_last_lines(std::string& text, std::int64_t lines) {
  std::size_t start = text.size();
  for (; lines > 0 && start > 0; --lines) start = start < 2 ? 0 : text.rfind('\n', start - 2) + 1;
  text.erase(0, start);
}

int print_log(const Arguments& arguments) {
  const std::int64_t job = job_ids(arguments).front();
  const auto tail = arguments.integer("tail", 0, INT32_MAX);
  const Client client{arguments};
  LogPrinter printer{client, job};
  std::uint64_t offset = 0;
  std::string last_lines;
  client.stream({.target = job_target(job, "/logs")}, [&](std::string_view bytes) {
    offset += bytes.size();
    if (tail) {
      keep_last_lines(last_lines.append(bytes), *tail);
    } else {
      printer.print(bytes);
    }
  });
  printer.print(last_lines);
  if (arguments.has("follow")) {
    follow_log(client, job, offset, std::move(printer));
  } else {
    printer.finish();
  }
  return 0;
}

}  // namespace

Command logs_command() {
  return {
      .name = "logs",
      .summary = "Print a job's output",
      .details =
          "A job has one log across all its runs. Only its owner and an administrator may read it. On a terminal, "
          "another person's log is shown without its colours, and with its other control characters spelled out.",
      .operands = {job_operand()},
      .options = {{.name = "follow", .help = "Go on printing until the job ends", .letter = 'f'},
                  {.name = "tail", .value = "N", .help = "Start with the last N lines", .letter = 'n'}},
      .examples = {"bursar logs -f 17"},
      .run = print_log,
  };
}

}  // namespace bursar
