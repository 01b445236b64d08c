#include "cli/jobs/job_program.hpp"

#include <fmt/format.h>

#include <filesystem>
#include <fstream>
#include <optional>
#include <span>
#include <utility>

#include "cli/framework/output.hpp"
#include "cli/jobs/job_environment.hpp"
#include "formats/json.hpp"
#include "formats/quantities.hpp"
#include "formats/sbatch.hpp"
#include "formats/text.hpp"
#include "formats/text_source.hpp"
#include "os/run_program.hpp"

namespace bursar {
namespace {

constexpr std::size_t kLargestScript = std::size_t{1} << 20;

bool is_compiled(const std::filesystem::path& file) {
  std::string start(4, '\0');
  std::ifstream{file, std::ios::binary}.read(start.data(), std::ssize(start));
  return start == "\177ELF";
}

// Without "--", a text file is a script and anything else that can be run is a command.
bool names_script(const std::string& word) {
  std::error_code missing;
  const std::filesystem::file_status status = std::filesystem::status(word, missing);
  if (is_regular_file(status)) return !is_compiled(word);
  if (word == "-" || is_fifo(status)) return true;
  if (find_program(word)) return false;
  throw InputError(fmt::format("there is no script {}: check its path, or put -- before a command", in_quotes(word)));
}

SbatchOverrides sizes_given(const Arguments& arguments) {
  const auto given = [&arguments](std::string_view option, const auto& parse) -> std::optional<int> {
    if (!arguments.has(option)) return std::nullopt;
    return about(fmt::format("--{}", option), [&] { return parse(arguments.at(option)); });
  };
  return {.nodes = given("nodes", parse_count),
          .gpus = given("gpus", parse_count),
          .millicpus = given("cpus", [](std::string_view text) { return parse_cpus(text); })};
}

json::object script_environment(const SbatchJob& asked, const std::string& script, bool in_container) {
  json::object environment = asked.inherits_environment && !in_container ? inherited_environment() : json::object{};
  for (const std::string& setting : asked.variables) add_variable(environment, setting);
  // Without it, `cd $SLURM_SUBMIT_DIR` would quietly go to the home folder.
  if (std::error_code gone; script.contains("SLURM_SUBMIT_DIR") && !in_container) {
    environment["SLURM_SUBMIT_DIR"] = std::filesystem::current_path(gone).string();
  }
  return environment;
}

JobProgram script_program(const std::string& path, const Arguments& arguments) {
  const std::string text = read_text_file(path, kLargestScript);
  if (trimmed(text).empty())
    throw InputError(fmt::format("the script {} is empty: write its commands", in_quotes(path)));
  const std::string name = path == "-" ? "script" : std::filesystem::path{path}.filename().string();
  const SbatchJob asked = read_sbatch(text, name, sizes_given(arguments));
  json::object job = asked.fields;
  job.emplace("name", name);
  job["script"] = text;
  job["environment"] = script_environment(asked, text, arguments.has("image"));
  return {.fields = std::move(job), .notes = asked.notes};
}

}  // namespace

Operand program_operand() {
  return {.name = "COMMAND",
          .help = "A script, or -- and then a command; either with its arguments",
          .arity = Arity::rest,
          .completes = Completes::file};
}

void JobProgram::print_notes() const {
  for (const std::string& note : notes) print_note(note);
}

JobProgram job_program(const Arguments& arguments) {
  const std::vector<std::string> words = arguments.values("COMMAND");
  const bool script = !arguments.separated && names_script(words.front());
  JobProgram program = script ? script_program(words.front(), arguments) : JobProgram{};
  program.fields["command"] = json_strings(std::span{words}.subspan(script ? 1 : 0));
  return program;
}

}  // namespace bursar
