#include <sys/wait.h>

#include "engine/local/run/layout.hpp"
#include "rig.hpp"

namespace bursar {
namespace {

using LocalRecovery = LocalRig;

KnownJob known_as_started(const LaunchOrder& order) { return {.job = order.job, .run = order, .started = true}; }

TEST_F(LocalRecovery, AJobThatEndsWithNoServerKeepsItsExitCodeAndTimes) {
  const LaunchOrder job = shell_job(1, "echo $PPID >pid; until [ -e go ]; do sleep 0.02; done; exit 4");
  launch(job);
  const pid_t supervisor = await_pid("pid");
  engine.reset();
  touch("go");
  wait_until([&] { return !is_alive(supervisor); });
  std::this_thread::sleep_for(50ms);
  restart({known_as_started(job)});
  const auto ended = await<RunEnded>(job.job.id);
  EXPECT_EQ(ended.exit_code, 4);
  EXPECT_GE(ended.ago, 49ms);
  EXPECT_GE(await<RunStarted>(job.job.id).ago, ended.ago);
}

TEST_F(LocalRecovery, TheGraceEndsWithNoServerAndARepeatedStopDoesNotExtendIt) {
  const LaunchOrder job = shell_job(1, "trap 'echo >signalled' TERM; echo $$ >pid; while :; do sleep 0.02; done");
  launch(job);
  const pid_t rank = await_pid("pid");
  engine->stop({.job = job.job, .grace = 500ms});
  engine->stop({.job = job.job, .grace = 1h});
  EXPECT_EQ(await_line("signalled"), "");
  engine.reset();
  wait_until([&] { return !is_alive(rank); });
  restart({known_as_started(job)});
  EXPECT_EQ(await<RunEnded>(job.job.id).ending, RunEnding::stopped);
}

TEST_F(LocalRecovery, ALaunchHappensOnceWhereverTheServerIsKilled) {
  std::string expected;
  for (int id = 1; id <= 40; ++id) {
    const LaunchOrder job = shell_job(id, "echo $BURSAR_JOB_ID >>launches");
    engine.reset();
    const pid_t server = ::fork();
    if (server == 0) {
      restart();
      engine->launch(job);
      std::this_thread::sleep_for(id * id * 2us);
      static_cast<void>(std::raise(SIGKILL));
    }
    ::waitpid(server, nullptr, 0);
    restart({{.job = job.job, .run = job}});
    engine->launch(job);
    engine->launch(job);
    EXPECT_EQ(await<RunEnded>(job.job.id).exit_code, 0);
    expected += std::to_string(id) + '\n';
  }
  EXPECT_EQ(read_kernel_file(work / "launches"), expected);
}

TEST_F(LocalRecovery, AKilledSupervisorsProcessesAreGoneBeforeItsGpusAreFree) {
  const LaunchOrder job = shell_job(1, "(setsid sleep 600 & echo $! >stray); echo $PPID >pid; exec env -i sleep 600");
  launch(job);
  const pid_t supervisor = await_pid("pid");
  await<RunStarted>(job.job.id);
  const auto family = process_trees([&](const ProcessEntry& process) { return process.parent == supervisor; });
  ::kill(supervisor, SIGKILL);
  EXPECT_EQ(await<RunEnded>(job.job.id).ending, RunEnding::node_failed);
  EXPECT_FALSE(is_alive(await_pid("stray")));
  wait_until([&] { return std::ranges::none_of(family, is_alive, &ProcessEntry::pid); });
}

TEST_F(LocalRecovery, AShutdownStopsTheJobSoThatItRunsAgain) {
  launch(shell_job(1, "echo $PPID >pid; exec sleep 600"));
  ::kill(await_pid("pid"), SIGTERM);
  EXPECT_EQ(await<RunEnded>(JobId{1}).ending, RunEnding::node_failed);
}

TEST_F(LocalRecovery, AfterARebootRunsAreLostAsOfTheirLastSignOfLifeAndNotLaunchedAgain) {
  engine.reset();
  const LocalLayout layout{.state = state};
  write_all(open_file(layout.last_boot(), O_WRONLY | O_TRUNC).get(), "earlier");
  write_all(open_file(layout.journal("1.1"), O_WRONLY | O_CREAT).get(), "boot=earlier\nclaimed=1\n");
  std::filesystem::last_write_time(layout.journal("1.1"), std::filesystem::file_time_type::clock::now() - 2h);
  const LaunchOrder unrecorded = shell_job(2, "touch ran");
  restart({known_as_started(shell_job(1, "")), {.job = unrecorded.job, .run = unrecorded}});

  EXPECT_EQ(await<RunEnded>(JobId{1}).ending, RunEnding::node_failed);
  EXPECT_EQ(std::chrono::round<std::chrono::hours>(await<RunEnded>(JobId{1}).ago), 2h);
  EXPECT_EQ(run(unrecorded).ending, RunEnding::node_failed);
  run(shell_job(3, "true"));
  EXPECT_FALSE(std::filesystem::exists(work / "ran"));
}

TEST_F(LocalRecovery, ARunThatTheStoreDoesNotHaveKeepsItsGpusAndItsJobDoesNotRunBesideIt) {
  launch(shell_job(1, "echo >ready; until [ -e go ]; do sleep 0.02; done"));
  EXPECT_EQ(await_line("ready"), "");
  restart();
  EXPECT_EQ(seen<NodeSeen>().front().held_by_others.gpus, 2);
  EXPECT_EQ(run(shell_job(1, "true")).ending, RunEnding::start_failed);
  run(shell_job(2, "echo $CUDA_VISIBLE_DEVICES >devices"));
  EXPECT_EQ(await_line("devices"), "2,3");
  touch("go");
  wait_until([&] { return seen<NodeSeen>().size() == 4; });
  EXPECT_EQ(seen<NodeSeen>().at(2).held_by_others.gpus, 0);
}

}  // namespace
}  // namespace bursar
