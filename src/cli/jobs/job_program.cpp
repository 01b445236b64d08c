#include "cli/jobs/job_program.hpp"

#include <fmt/format.h>

#include <filesystem>
#include <fstream>
#include <span>

#include "cli/framework/output.hpp"
#include "formats/json.hpp"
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
  throw Mistake(fmt::format("there is no script {}: check its path, or put -- before a command", in_quotes(word)));
}

json::object script_program(const std::string& path) {
  const std::string text = read_text_file(path, kLargestScript);
  if (trimmed(text).empty()) throw Mistake(fmt::format("the script {} is empty: write its commands", in_quotes(path)));
  json::object job;
  job.emplace("name", path == "-" ? "script" : std::filesystem::path{path}.filename().string());
  job["script"] = text;
  return job;
}

}  // namespace

Operand program_operand() {
  return {.name = "COMMAND",
          .help = "A script, or -- and then a command; either with its arguments",
          .arity = Arity::rest,
          .completes = Completes::file};
}

json::object job_program(const Arguments& arguments) {
  const std::vector<std::string> words = arguments.values("COMMAND");
  const bool script = !arguments.separated && names_script(words.front());
  json::object job = script ? script_program(words.front()) : json::object{};
  job["command"] = json_strings(std::span{words}.subspan(script ? 1 : 0));
  return job;
}

}  // namespace bursar
