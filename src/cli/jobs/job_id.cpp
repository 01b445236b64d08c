#include "cli/jobs/job_id.hpp"

#include <fmt/format.h>

#include "formats/mistake.hpp"
#include "formats/numbers.hpp"
#include "formats/text.hpp"

namespace bursar {

std::int64_t parse_job_id(std::string_view text) {
  if (const auto id = digits_in(text)) return *id;
  throw Mistake(fmt::format("{} is not a job's id: give the number that `bursar jobs` shows", in_quotes(text)));
}

Operand job_operand(Arity arity) {
  return {.name = "ID", .help = "A job's id, as `submit` printed it", .arity = arity, .completes = Completes::job};
}

std::vector<std::int64_t> job_ids(const Arguments& arguments) {
  std::vector<std::int64_t> ids;
  for (const std::string& text : arguments.values("ID")) ids.push_back(parse_job_id(text));
  return ids;
}

Option only_option() { return {.name = "only", .help = "Take an array's id to mean its first job alone"}; }

bool heads_array(const JsonFields& job) {
  const auto array = job.object("array");
  return array && array->integer("id") == job.integer("id");
}

std::string job_target(std::int64_t job, std::string_view rest) { return fmt::format("/v1/jobs/{}{}", job, rest); }

}  // namespace bursar
