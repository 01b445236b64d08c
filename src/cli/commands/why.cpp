#include <fmt/format.h>

#include "cli/client/client.hpp"
#include "cli/commands/commands.hpp"
#include "cli/framework/output.hpp"
#include "cli/jobs/job_id.hpp"
#include "formats/text.hpp"

namespace bursar {
namespace {

std::string why_text(const JsonFields& answer) {
  std::string text;
  for (const std::string& sentence : answer.texts("sentences")) {
    text += terminal_safe(sentence) + "\n";
  }
  return text;
}

int explain_job(const Arguments& arguments) {
  const std::string target = job_target(job_ids(arguments).front(), "/why");
  print_answer(arguments, Client{arguments}.get(target), why_text);
  return 0;
}

}  // namespace

Command why_command() {
  return {
      .name = "why",
      .summary = "Say why a job waits, who could stop it, or who did",
      .details =
          "For a queued job: what it waits for, who is ahead, when it should start, and what would start it "
          "sooner. For a running job: how long it is protected. For each past run: who stopped it, and both "
          "standings at the time.",
      .operands = {job_operand()},
      .examples = {"bursar why 17"},
      .json = true,
      .run = explain_job,
  };
}

}  // namespace bursar
