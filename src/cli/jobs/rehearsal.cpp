#include "cli/jobs/rehearsal.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "formats/durations.hpp"
#include "formats/table.hpp"
#include "formats/text.hpp"

namespace bursar {
namespace {

// Twice what it took, since a real model is larger and a file server has busier days.
Duration suggested_grace(const JsonFields& saves, bool killed) {
  using Steps = std::chrono::duration<std::int64_t, std::ratio<10>>;
  const Duration grace = saves.duration("grace_seconds").value_or(Duration{});
  const auto took = saves.duration("took_seconds");
  if (!took && !killed) return grace;
  return std::chrono::ceil<Steps>(std::max(2 * took.value_or(grace), Duration{1}));
}

std::string suggested_signal(const JsonFields& job, const JsonFields& saves) {
  std::string asked = (job.flag("signal_batch_only") == true ? "B:" : "") + job.text("signal").value_or("TERM");
  const auto processes = saves.object("processes");
  if (!processes) return asked;
  const std::vector<std::string> others = processes->texts("other_signals");
  if (saves.flag("on_signal") != true && saves.flag("cut_off") != true && !others.empty()) return others.front();
  const std::string sent = processes->required_text("signal");
  return sent == job.text("signal") ? asked : sent;
}

std::string suggested_folder(const JsonFields& job, const std::filesystem::path& file) {
  const std::filesystem::path inside = file.lexically_relative(job.text("directory").value_or("/"));
  const std::string id = std::to_string(job.required_integer("id"));
  std::string top = inside.has_parent_path() ? inside.begin()->string() : ".";
  if (const std::size_t at = top.rfind(id); at != std::string::npos) top.replace(at, id.size(), "%j");
  return top;
}

std::string saved_phrase(const JsonFields& findings) {
  const std::string grace = format_duration(findings.duration("grace_seconds").value_or(Duration{}));
  const std::string what = findings.text("file").value_or("as it said with `bursar saved`");
  if (const auto took = findings.duration("took_seconds")) {
    return fmt::format(
        "yes, {:.1f}s after the signal, of {} of grace: {}{}", std::chrono::duration<double>{*took}.count(), grace,
        what, findings.flag("killed") == true ? ". It ran on until it was killed, so check that this is whole" : "");
  }
  if (findings.flag("cut_off") == true)
    return fmt::format("no: it was still writing when its {} of grace ended", grace);
  if (findings.flag("saved") == true) return fmt::format("not on the signal, but earlier in the run: {}", what);
  if (findings.flag("known") != true)
    return "bursar could not read all of its folder: give a --checkpoint-dir of its own";
  return "no: it wrote nothing on the signal, and nothing earlier in a checkpoint folder";
}

}  // namespace

json::object rehearsal_findings(const JsonFields& job, const std::string& second_run_output, bool named_folder) {
  const JsonFields saves = job.objects("runs").front().required(&JsonFields::object, "saves");
  const json::object unseen;
  const JsonFields processes = saves.object("processes").value_or(JsonFields{unseen});
  const bool killed = processes.flag("killed").value_or(saves.flag("cut_off") == true);

  const bool on_signal = saves.flag("on_signal") == true;
  const std::string file = saves.text("file").value_or("");
  // Much else is written in a job's own folder, so there only what follows the signal is taken for a save.
  const bool by_guess = !named_folder && file.starts_with('/');
  const bool saved_earlier = saves.has("last_at") && !by_guess && saves.flag("cut_off") != true;
  const bool too_slow = killed && processes.flag("handled") != false;
  const std::vector<JsonFields> runs = job.objects("runs");
  const bool failed = runs.size() > 1 && runs[1].text("ending") == "exited" && runs[1].integer("exit_code") != 0;
  return {{"id", job.required_integer("id")},
          {"saved", on_signal || saved_earlier},
          {"known", saves.flag("known") == true},
          {"on_signal", on_signal},
          {"cut_off", saves.flag("cut_off") == true},
          {"file", !file.empty() && (on_signal || saved_earlier) ? json::value(file) : json::value{}},
          {"took_seconds", json_seconds(saves.duration("took_seconds"))},
          {"grace_seconds", json_seconds(saves.duration("grace_seconds"))},
          {"signal", processes.text("signal").value_or(job.text("signal").value_or("TERM"))},
          {"handled", json_or_null(processes.flag("handled"))},
          {"signalled", json_strings(processes.texts("signalled"))},
          {"spared", json_strings(processes.texts("spared"))},
          {"killed", killed},
          {"asked_to_requeue", saves.flag("asked_to_requeue") == true},
          {"second_run_failed_with", failed ? json_or_null(runs[1].integer("exit_code")) : json::value{}},
          {"second_run_output", second_run_output},
          {"advice", json_or_null(saves.text("advice"))},
          {"suggested", json::object{{"signal", suggested_signal(job, saves)},
                                     {"grace_seconds", json_seconds(suggested_grace(saves, too_slow))},
                                     {"checkpoint_dir", by_guess && on_signal ? json::value(suggested_folder(job, file))
                                                                              : json::value{}}}}};
}

std::string rehearsal_text(const JsonFields& findings) {
  Table facts{{{""}, {""}}};
  const std::vector<std::string> signalled = findings.texts("signalled");
  facts.add({"Signalled",
             signalled.empty()
                 ? fmt::format("with {}; this engine cannot say which processes", findings.required_text("signal"))
                 : fmt::format("{} with {}{}", fmt::join(signalled, ", "), findings.required_text("signal"),
                               findings.flag("handled") == true ? "" : ", for which none has a handler")});
  if (const auto spared = findings.texts("spared"); !spared.empty()) {
    facts.add({"Spared", fmt::format("{}", fmt::join(spared, ", "))});
  }
  if (findings.flag("asked_to_requeue") == true) facts.add({"Answered", "with scontrol requeue"});
  facts.add({"Saved", saved_phrase(findings)});
  if (const auto code = findings.integer("second_run_failed_with"))
    facts.add({"Resumed", fmt::format("no: its second run failed with exit code {}", *code)});
  if (const auto advice = findings.text("advice")) facts.add({"To change", *advice});

  const JsonFields suggested = findings.required(&JsonFields::object, "suggested");
  const auto folder = suggested.text("checkpoint_dir");
  facts.add({"Submit with", fmt::format("--signal {} --grace {}{}", suggested.required_text("signal"),
                                        format_duration(suggested.duration("grace_seconds").value_or(Duration{})),
                                        folder ? " --checkpoint-dir " + *folder : "")});

  const std::string output = findings.required_text("second_run_output");
  std::string text =
      facts.text() + (output.empty() ? "\nIts second run printed nothing.\n" : "\nIts second run began:\n");
  for (const std::string& line : split_list(output, "\r\n")) text += fmt::format("  {}\n", terminal_safe(line));
  return text;
}

}  // namespace bursar
