#include <fmt/format.h>

#include <csignal>

#include "cli/commands/commands.hpp"
#include "cli/demo/demo_server.hpp"
#include "cli/demo/narrator.hpp"
#include "cli/framework/interrupts.hpp"
#include "os/child.hpp"

namespace bursar {
namespace {

constexpr std::chrono::milliseconds kDemoFrame{100};
constexpr int kFastestDemo = 8;

// Returns the signal that cut it short, if one did.
std::optional<int> play_story(const DemoServer& server, Narrator& narrator, int speed, const Interrupts& interrupts) {
  const auto began = std::chrono::steady_clock::now();
  const auto* next = kStory.begin();
  for (;;) {
    const auto elapsed = std::chrono::floor<Duration>(std::chrono::steady_clock::now() - began);
    if (next != kStory.end() && elapsed * speed >= next->submitted) {
      const json::value job = server.client().post("/v1/jobs", part_job(*next, speed, server.folder()));
      narrator.follow(*next++, job.at("id").as_int64());
    }
    narrator.look(elapsed);
    if (next == kStory.end() && narrator.all_ended()) return std::nullopt;
    if (const auto signal = interrupts.wait(kDemoFrame)) return signal;
  }
}

// The same parts, longer and twice over, keep the queue and the timeline moving for a quarter of an hour.
void leave_to_explore(DemoServer& server, Stage& stage, const Interrupts& interrupts) {
  constexpr int kLonger = 10;
  for (int round = 0; round < 2; ++round) {
    for (Part part : kStory) {
      part.work *= kLonger;
      part.min_runtime *= kLonger / 2;
      server.client().post("/v1/jobs", part_job(part, 1, server.folder()));
    }
  }
  const json::value link = server.client().post("/v1/sign-in-links");
  const std::string program = companion_program("bursar");
  stage.say("\n" + stage.paint(kBold, "The server is still running, with more jobs to watch."));
  stage.say(fmt::format("  Dashboard  {}", JsonFields{link}.required_text("url")));
  stage.say(fmt::format("  Commands   export BURSAR_SERVER={}", server.client().endpoint().address));
  stage.say(fmt::format("             {} jobs", program));
  stage.say(fmt::format("             {} dashboard  # A link signs you in once; this makes another.", program));
  stage.say(fmt::format("  To end it  kill {}", server.keep(interrupts)));
}

int run_demo(const Arguments& arguments) {
  const auto speed = static_cast<int>(arguments.integer("speed", 1, kFastestDemo).value_or(1));
  const bool keep = arguments.has("keep") || arguments.has("listen");
  const Interrupts interrupts;
  (void)std::signal(SIGPIPE, SIG_IGN);  // So that a closed pipe leaves no server behind.
  Stage stage;
  DemoServer server{DemoServer::new_folder()};
  server.start(keep ? arguments.value("listen").value_or("127.0.0.1:0") : "");

  Narrator narrator{server.client(), stage};
  narrator.introduce();
  if (const auto signal = play_story(server, narrator, speed, interrupts)) return exit_code_after(*signal);
  narrator.conclude();
  if (keep) {
    leave_to_explore(server, stage, interrupts);
  } else {
    stage.say("`bursar demo --keep` leaves a dashboard to explore. `bursar serve` starts your own server.");
  }
  return 0;
}

}  // namespace

Command demo_command() {
  return {
      .name = "demo",
      .summary = "Watch three teams share eight GPUs, in half a minute",
      .details =
          "It starts a real server in a temporary folder and runs real processes. One team borrows idle GPUs, "
          "their owner takes them back after the minimum runtime, and the preempted job resumes from its "
          "checkpoint. It needs no GPU, and leaves nothing behind.",
      .options = {{.name = "keep", .help = "Leave the server running, and print a link to its dashboard"},
                  {.name = "listen", .value = "HOST:PORT", .help = "The same, on this address (default: a free port)"},
                  {.name = "speed", .value = "N", .help = "Play N times as fast, up to 8"}},
      .examples = {"bursar demo", "bursar demo --keep"},
      .offline = true,
      .run = run_demo,
  };
}

}  // namespace bursar
