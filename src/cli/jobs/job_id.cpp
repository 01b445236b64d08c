#include "cli/jobs/job_id.hpp"

#include <fmt/format.h>

#include <chrono>
#include <thread>

#include "cli/client/client.hpp"
#include "formats/input_error.hpp"
#include "formats/numbers.hpp"
#include "formats/text.hpp"

namespace bursar {
namespace {

constexpr std::string_view kSlurmPrefix = "slurm:";
constexpr int kPausesForNewJob = 6;  // About 3 s in all.

// The newest, since a job that is requeued after its end comes back as a new one.
std::int64_t id_of_slurm_job(const Arguments& arguments, std::string_view handle) {
  std::string target = "/v1/jobs?all=true&order=newest";
  add_query(target, "handle", handle);
  const Client client{arguments};
  json::array jobs = client.list(target, 1);
  // A script may ask before the server has seen the job that it has just submitted.
  for (int pauses = 0; jobs.empty() && pauses < kPausesForNewJob; ++pauses) {
    std::this_thread::sleep_for(std::chrono::milliseconds{50} * (1 << pauses));
    jobs = client.list(target, 1);
  }
  if (jobs.empty()) {
    throw InputError(
        fmt::format("bursar has not seen Slurm's job {}; name a task of an array as in slurm:42_7", in_quotes(handle)));
  }
  return JsonFields{jobs.front()}.required_integer("id");
}

}  // namespace

std::int64_t parse_job_id(std::string_view text) {
  if (const auto id = digits_in(text)) return *id;
  throw InputError(fmt::format("{} is not a job's id: give the number that `bursar jobs` shows", in_quotes(text)));
}

Operand job_operand(Arity arity) {
  return {.name = "ID",
          .help = "A job's id, as `submit` printed it; or slurm:N, for the id that sbatch printed",
          .arity = arity,
          .completes = Completes::job};
}

std::vector<std::int64_t> job_ids(const Arguments& arguments) {
  std::vector<std::int64_t> ids;
  for (const std::string& text : arguments.values("ID")) {
    const bool in_slurm = text.starts_with(kSlurmPrefix) && text != kSlurmPrefix;
    ids.push_back(in_slurm ? id_of_slurm_job(arguments, text.substr(kSlurmPrefix.size())) : parse_job_id(text));
  }
  return ids;
}

Option only_option() { return {.name = "only", .help = "Take an array's id to mean its first job alone"}; }

bool heads_array(const JsonFields& job) {
  const auto array = job.object("array");
  return array && array->integer("id") == job.integer("id");
}

std::string job_target(std::int64_t job, std::string_view rest) { return fmt::format("/v1/jobs/{}{}", job, rest); }

}  // namespace bursar
