#include "cli/jobs/job_program.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <filesystem>
#include <fstream>
#include <optional>
#include <span>
#include <utility>

#include "cli/client/client.hpp"
#include "cli/framework/output.hpp"
#include "cli/jobs/job_environment.hpp"
#include "cli/jobs/job_text.hpp"
#include "formats/base64.hpp"
#include "formats/json.hpp"
#include "formats/quantities.hpp"
#include "formats/sbatch.hpp"
#include "formats/sbatch_script.hpp"
#include "formats/text.hpp"
#include "os/fd.hpp"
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

// As `./job.sh`, `bash job.sh` and `sh -c "srun ..."` may.
bool command_calls_srun(const std::vector<std::string>& words) {
  const std::string program = std::filesystem::path{words.front()}.filename();
  if (program == "srun") return true;
  const bool shell = program == "bash" || program == "sh" || program == "zsh";
  const auto operand = std::find_if(words.begin() + (shell ? 1 : 0), words.end(),
                                    [](const std::string& word) { return !word.starts_with('-'); });
  if (operand == words.end()) return false;
  if (shell && calls_srun(*operand)) return true;
  std::error_code missing;
  if (!std::filesystem::is_regular_file(*operand, missing) || is_compiled(*operand)) return false;
  const Fd file{::open(operand->c_str(), O_RDONLY | O_CLOEXEC)};
  return file && calls_srun(read_all(file.get(), kLargestScript));
}

SbatchOverrides sizes_given(const Arguments& arguments) {
  const auto given = [&arguments](std::string_view option, const auto& parse) {
    const auto read = [&] { return parse(arguments.at(option)); };
    return arguments.has(option) ? std::optional{about(fmt::format("--{}", option), read)} : std::nullopt;
  };
  return {.nodes = given("nodes", parse_node_range),
          .gpus = given("gpus", parse_count),
          .millicpus = given("cpus", [](std::string_view text) { return parse_cpus(text); })};
}

Resources largest_node(const Arguments& arguments, const std::string& gpu_type) {
  const std::string type = arguments.value("gpu-type").value_or(gpu_type);
  Resources most;
  for (const json::value& each : Client{arguments}.list("/v1/nodes")) {
    const JsonFields node{each};
    if (!type.empty() && !same_ignoring_case(type, node.text("gpu_type").value_or(""))) continue;
    most.gpus = std::max(most.gpus, node.count("gpus").value_or(0));
    most.millicpus = std::max(most.millicpus, static_cast<int>(node.number("cpus").value_or(0) * 1000));
  }
  return most;
}

json::object script_environment(const SbatchJob& asked, bool for_sbatch, bool in_container) {
  json::object environment =
      asked.inherits_environment && !in_container ? inherited_environment(for_sbatch) : json::object{};
  for (const std::string& setting : asked.variables) add_variable(environment, setting);
  for (const std::string& setting : asked.slurm_variables) {
    // In a container there is no srun, and a framework that saw a number of tasks would wait for it to start them.
    if (!in_container || setting.starts_with("SLURM_CPUS_PER_TASK=")) add_variable(environment, setting);
  }
  if (for_sbatch && !in_container) {
    std::error_code gone;
    std::array<char, HOST_NAME_MAX + 1> host{};
    ::gethostname(host.data(), host.size());
    environment["SLURM_SUBMIT_DIR"] = std::filesystem::current_path(gone).string();
    environment["SLURM_SUBMIT_HOST"] = host.data();
  }
  return environment;
}

// No shell can run what a Windows editor saves: a byte-order mark, or a CR at the end of every line. Only these are
// taken out, so a script that could run as it is does.
std::string without_windows_marks(std::string bytes) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  if (bytes.starts_with(kByteOrderMark)) bytes.erase(0, kByteOrderMark.size());
  std::vector<std::string_view> lines = split(bytes, '\n');
  const std::span ended = std::span{lines}.first(lines.size() - 1);
  if (!std::ranges::all_of(ended, [](std::string_view line) { return line.ends_with('\r'); })) return bytes;
  for (std::string_view& line : ended) line.remove_suffix(1);
  return fmt::format("{}", fmt::join(lines, "\n"));
}

}  // namespace

Script read_script(const std::string& path) {
  std::string bytes;
  try {
    const Fd file = path == "-" ? Fd{} : open_file(path, O_RDONLY);
    bytes = read_all(file ? file.get() : STDIN_FILENO, kLargestScript + 1);
  } catch (const std::system_error& failure) {
    throw InputError(fmt::format("cannot read the script {}: {}", in_quotes(path), failure.code().message()));
  }
  const auto refuse = [&](std::string_view why) {
    throw InputError(fmt::format("the script {} {}", in_quotes(path), why));
  };
  if (bytes.size() > kLargestScript)
    refuse("is over 1 MiB: check that it is the right file, or put -- before a command");
  if (trimmed(bytes).empty()) refuse("is empty: write its commands");
  const std::string_view first_line = std::string_view{bytes}.substr(0, bytes.find('\n'));
  if (first_line.contains('\0')) refuse("is UTF-16 or not text, which no shell can run: save it as UTF-8");
  if (first_line.starts_with('#') && trimmed(first_line).contains('\r'))
    refuse("ends its lines with CR alone: save it with Unix line ends");
  return {.name = path == "-" ? "script" : std::filesystem::path{path}.filename().string(),
          .bytes = without_windows_marks(std::move(bytes))};
}

JobProgram script_program(const Script& script, const Arguments& arguments, std::vector<SbatchOption> more) {
  const bool for_sbatch = !more.empty() || is_sbatch_script(script.bytes) || script.bytes.contains("SLURM_SUBMIT_DIR");
  SbatchOverrides overrides = sizes_given(arguments);
  overrides.options = std::move(more);
  overrides.now = wall_time();
  overrides.largest_node = [&](const std::string& gpu_type) { return largest_node(arguments, gpu_type); };
  const SbatchJob asked = read_sbatch(script.bytes, script.name, overrides);
  json::object job = asked.fields;
  job.emplace("name", script.name);
  if (is_text(script.bytes)) {
    job["script"] = script.bytes;
  } else {
    job["script_base64"] = to_base64(script.bytes);
  }
  job["environment"] = script_environment(asked, for_sbatch, arguments.has("image") || job.contains("image"));
  return {.fields = std::move(job), .notes = asked.notes};
}

void resize_script(const JsonFields& job, const Arguments& arguments, json::object& changes) {
  const std::string script = job.text("script").value_or("");
  SbatchOverrides given = sizes_given(arguments);
  if (script.empty() || (!given.nodes && !given.gpus && !given.millicpus)) return;
  const int least = job.count("nodes").value_or(1);
  const NodeRange nodes{least, job.count("max_nodes").value_or(least)};
  const SbatchJob before = read_sbatch(script, "script", {.nodes = nodes});
  if (!given.nodes) given.nodes = nodes;
  if (!given.gpus && JsonFields{before.fields}.count("gpus") != job.count("gpus")) given.gpus = job.count("gpus");
  const SbatchJob after = read_sbatch(script, "script", given);

  for (const std::string_view key : {"gpus", "cpus", "memory_mib"}) {
    const json::value* old = before.fields.if_contains(key);
    const json::value* now = after.fields.if_contains(key);
    if (now != nullptr && (old == nullptr || *old != *now)) changes.emplace(key, *now);
  }
  if (job.has("image")) return;
  json::object& environment = changes["environment"].as_object();
  for (const std::string& setting : before.slurm_variables) environment[setting.substr(0, setting.find('='))] = nullptr;
  for (const std::string& setting : after.slurm_variables) add_variable(environment, setting);
}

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
  JobProgram program = script ? script_program(read_script(words.front()), arguments) : JobProgram{};
  if (!script && !arguments.has("image") && command_calls_srun(words)) {
    program.fields["environment"] =
        script_environment({.variables = {fmt::format("{}=1", kFromSbatchVariable)}}, true, false);
  }
  program.fields["command"] = json_strings(std::span{words}.subspan(script ? 1 : 0));
  return program;
}

}  // namespace bursar
