#include "cli/demo/narrator.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <ranges>

#include "cli/framework/help.hpp"
#include "cli/jobs/job_id.hpp"
#include "cli/jobs/job_text.hpp"
#include "formats/durations.hpp"
#include "formats/table.hpp"
#include "formats/text.hpp"

namespace bursar {
namespace {

constexpr std::size_t kStoryIndent = 16;  // The time and the map of GPUs come first.
constexpr int kProgressWidth = 20;
constexpr int kWhyLines = 2;

std::string initial_of(const Team& team) { return {static_cast<char>(std::toupper(team.name.front()))}; }

std::string repeated(std::string_view piece, int times) {
  std::string text;
  for (; times > 0; --times) text += piece;
  return text;
}

const std::string* last_line_opening(const std::vector<std::string>& log, std::string_view opening) {
  for (const std::string& line : log | std::views::reverse) {
    if (line.starts_with(opening)) return &line;
  }
  return nullptr;
}

}  // namespace

void Narrator::introduce() {
  stage_.say(stage_.paint(kBold, "bursar hands out GPU time by budget, and lends whatever is unused."));
  stage_.say(wrap_text(fmt::format("This is a real server with {} logical GPUs. Its jobs are real processes that "
                                   "checkpoint, with hours shrunk to seconds. Three teams have shares:",
                                   kDemoGpus),
                       0, stage_.width()));
  stage_.say("");
  for (const Team& team : kTeams) {
    stage_.say(fmt::format("  {}  {}%, or {} GPUs",
                           stage_.paint(team.colour, fmt::format("{} {:8}", initial_of(team), team.name)), team.percent,
                           team.gpus()));
  }
  stage_.say("\n" + stage_.paint(kFaint, "TIME  GPUS"));
}

void Narrator::follow(const Part& part, std::int64_t job) { players_.push_back({.part = &part, .id = job}); }

void Narrator::look(Duration elapsed) {
  elapsed_ = elapsed;
  // Newest first, so that no start is seen without the end that made room for it.
  for (Player& player : players_ | std::views::reverse) {
    if (player.job.is_object() && has_ended(JsonFields{player.job})) continue;
    player.job = client_.get(job_target(player.id));
    player.log = split_list(client_.send({.target = job_target(player.id, "/logs")}).body, "\n");
  }
  for (Player& player : players_) tell_ending(player);
  for (Player& player : players_) tell_start(player);
  for (Player& player : players_) tell_wait(player);

  std::vector<std::string> panel{""};
  for (const Player& player : players_) panel.push_back(panel_line(player));
  stage_.show_panel(panel);
}

bool Narrator::all_ended() const {
  return std::ranges::all_of(players_, [](const Player& player) {
    return has_ended(JsonFields{player.job}) && player.ends_told == player.job.at("runs").as_array().size();
  });
}

void Narrator::tell_ending(Player& player) {
  const JsonFields job{player.job};
  const Part& part = *player.part;
  if (has_ended(job) && job.text("state") != "completed") {
    throw std::runtime_error(fmt::format("the demo's job {} did not complete: {}{}", part.name, ending_text(job),
                                         player.log.empty() ? "" : ", after printing " + player.log.back()));
  }
  if (player.ends_told == player.starts_told) return;
  const JsonFields run = job.objects("runs").at(player.ends_told);
  if (!run.has("ended_at")) return;
  ++player.ends_told;
  occupy(run, nullptr);
  if (const auto stop = run.object("stop")) {
    tell(*part.team, fmt::format("gives back {} GPUs: {} is preempted, now that it has had its minimum runtime.",
                                 part.gpus, part.name));
    add_detail(stop->required_text("reason") + ".");
    quote_log(player, "saved");
  } else {
    tell(*part.team, fmt::format("finishes {}.", part.name));
  }
}

void Narrator::tell_start(Player& player) {
  const std::vector<JsonFields> runs = JsonFields{player.job}.objects("runs");
  if (player.starts_told == runs.size() || player.ends_told < player.starts_told) return;
  const JsonFields& run = runs.at(player.starts_told);
  const Part& part = *player.part;
  const bool resumes = player.starts_told > 0;
  const bool room_told = std::ranges::count(holders_, nullptr) >= part.gpus;
  if (run.flag("started") != true || !room_told) return;
  if (resumes && last_line_opening(player.log, "resuming") == nullptr && !run.has("ended_at")) return;

  ++player.starts_told;
  occupy(run, part.team);
  const auto borrowed =
      std::min<std::ptrdiff_t>(part.gpus, std::ranges::count(holders_, part.team) - part.team->gpus());
  if (resumes) {
    tell(*part.team, fmt::format("resumes {} where it left off.", part.name));
    quote_log(player, "resuming");
  } else if (borrowed > 0) {
    tell(*part.team,
         fmt::format("borrows {} idle GPUs for {}, protected for a minimum runtime of {}.", borrowed, part.name,
                     format_duration(JsonFields{player.job}.required(&JsonFields::duration, "min_runtime_seconds"))));
  } else if (player.wait_told) {
    tell(*part.team, fmt::format("has its share back, and starts {} on {} GPUs.", part.name, part.gpus));
  } else {
    tell(*part.team, fmt::format("starts {} on {} GPUs, within its share.", part.name, part.gpus));
  }
}

void Narrator::tell_wait(Player& player) {
  const JsonFields job{player.job};
  const Part& part = *player.part;
  if (player.wait_told || job.text("state") != "queued" || job.integer("run_count") != 0) return;
  player.wait_told = true;
  if (std::ranges::count(holders_, part.team) + part.gpus > part.team->gpus()) {
    tell(*part.team, fmt::format("queues {}, which is more than its share.", part.name));
    return;
  }
  tell(*part.team, fmt::format("wants its {} GPUs for {}, and asks why it has to wait:", part.gpus, part.name));
  add_detail(fmt::format("$ bursar why {} | head -{}", player.id, kWhyLines));
  const json::value why = client_.get(job_target(player.id, "/why"));
  const std::vector<std::string> sentences = JsonFields{why}.texts("sentences");
  for (const std::string& sentence : sentences | std::views::take(kWhyLines)) add_detail(sentence);
}

void Narrator::tell(const Team& team, std::string_view sentence) {
  const std::string text = wrap_text(fmt::format("{} {}", team.name, sentence), kStoryIndent, stage_.width());
  stage_.say(fmt::format("{}  {}  {}{}", stage_.paint(kFaint, fmt::format("{:3}s", whole_seconds(elapsed_))), gpu_map(),
                         stage_.paint(team.colour, team.name), text.substr(team.name.size())));
}

void Narrator::add_detail(std::string_view sentence) {
  const std::string text = wrap_text(sentence, 0, stage_.width() - kStoryIndent - 2);
  for (const std::string_view line : split(text, '\n')) {
    stage_.say(fmt::format("{:{}}{}", "", kStoryIndent, stage_.paint(kFaint, fmt::format("| {}", line))));
  }
}

void Narrator::quote_log(const Player& player, std::string_view opening) {
  if (const std::string* const line = last_line_opening(player.log, opening)) add_detail("Its log: " + *line);
}

void Narrator::occupy(const JsonFields& run, const Team* team) {
  for (const json::value& device : run.raw().at("devices").at(0).as_array()) {
    holders_.at(device.to_number<std::size_t>()) = team;
  }
}

std::string Narrator::gpu_map() const {
  std::string map;
  for (const Team* const team : holders_) {
    map += team != nullptr ? stage_.paint(fmt::format("7;{}", team->colour), initial_of(*team))
                           : stage_.paint(kFaint, ".");
  }
  return map;
}

std::string Narrator::panel_line(const Player& player) const {
  const Part& part = *player.part;
  const JsonFields job{player.job};
  const auto steps =
      std::ranges::count_if(player.log, [](const std::string& line) { return line.starts_with("step"); });
  const int filled = std::min(kProgressWidth, static_cast<int>(steps) * kProgressWidth / part.steps());

  std::string state = job.required_text("state");
  if (state == "queued" && player.ends_told > 0) state = "preempted, and queued again";
  if (const auto run = job.object("run"); run && state == "running") {
    const auto left =
        std::chrono::ceil<std::chrono::seconds>(run->time("protected_until").value_or(Time{}) - wall_time());
    state += left.count() > 0 ? fmt::format(", protected for {}s", left.count()) : ", preemptible";
  }
  return fmt::format("  job {} {}  {} GPUs  {}{}  {}", player.id,
                     stage_.paint(part.team->colour, fmt::format("{:8}", part.name)), part.gpus,
                     stage_.paint(part.team->colour, repeated("━", filled)),
                     stage_.paint(kFaint, repeated("─", kProgressWidth - filled)), state);
}

void Narrator::conclude() {
  stage_.show_panel({});
  const json::value report = client_.get("/v1/report?by=budget");
  const std::vector<JsonFields> rows = JsonFields{report}.objects("rows");
  Table table{{{"TEAM"},
               {"SHARE", Align::right},
               {"ALLOTTED", Align::right},
               {"OWED", Align::right},
               {"RECEIVED", Align::right}}};
  for (const Team& team : kTeams) {
    const auto row =
        std::ranges::find_if(rows, [&team](const JsonFields& each) { return each.text("budget") == team.name; });
    if (row == rows.end()) throw std::runtime_error(fmt::format("the demo's report has no row for {}", team.name));
    const auto seconds = [&row](std::string_view field) { return format_number(row->number(field).value_or(0), 0); };
    table.add({std::string{team.name}, fmt::format("{}%", team.percent), seconds("allotted_gpu_seconds"),
               seconds("owed_gpu_seconds"), seconds("received_gpu_seconds")});
  }
  stage_.say("\n" + stage_.paint(kBold, "The ledger, in GPU-seconds") + "\n");
  stage_.say(table.text());
  stage_.say(wrap_text("A team is owed its share, up to what it asked for. What it leaves is lent to the others.", 0,
                       stage_.width()));
}

}  // namespace bursar
