#include "cli/jobs/follow.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <thread>

#include "cli/framework/output.hpp"
#include "cli/jobs/job_id.hpp"
#include "cli/jobs/job_text.hpp"
#include "formats/json.hpp"

namespace bursar {

void outlast_restarts(const std::function<void()>& attempt) {
  constexpr std::chrono::milliseconds kFirstPause{50};
  constexpr std::chrono::milliseconds kLongestPause{1000};
  std::chrono::milliseconds pause = kFirstPause;
  for (bool told = false;; pause = std::min(pause * 2, kLongestPause)) {
    try {
      attempt();
      return;
    } catch (const Unreachable&) {
      if (!told && pause == kLongestPause) {
        print_note("the server is away; waiting for it to return");
        told = true;
      }
    }
    std::this_thread::sleep_for(pause);
  }
}

json::object wait_for_job(const Client& client, std::int64_t job) {
  json::object found;
  do {
    outlast_restarts(
        [&] { found = parse_json(client.send({.target = job_target(job, "/wait"), .timeout = {}}).body).as_object(); });
  } while (!has_ended(JsonFields{found}));
  return found;
}

void follow_log(const Client& client, std::int64_t job, std::uint64_t offset, LogPrinter printer) {
  const auto copy = [&](bool follow) {
    const std::string target = job_target(job, fmt::format("/logs?follow={}&offset={}", follow, offset));
    client.stream({.target = target, .timeout = {}}, [&](std::string_view bytes) {
      printer.print(bytes);
      offset += bytes.size();
    });
  };
  outlast_restarts([&] {
    copy(true);
    // A proxy may end a stream that was cut off as if it were whole, and the job may have written more and ended since.
    const json::value after = client.get(job_target(job));
    if (!has_ended(JsonFields{after})) throw ConnectionLost("the log's stream ended before its job");
    copy(false);
  });
  printer.finish();
}

int report_ending(const json::object& job) {
  const JsonFields fields{job};
  if (fields.integer("run_count") > 1) {
    for (const std::string& warning : fields.texts("warnings")) print_note(warning);
  }
  if (fields.text("state") == "completed") return 0;
  if (fields.text("end_cause") != "exited") {
    print_note(fmt::format("job {} {}: {}", fields.required_integer("id"),
                           fields.text("state") == "cancelled" ? "was cancelled" : "failed", ending_text(fields)));
  }
  const auto code = fields.integer("exit_code").value_or(0);
  return code > 0 && code <= UINT8_MAX ? static_cast<int>(code) : 1;
}

}  // namespace bursar
