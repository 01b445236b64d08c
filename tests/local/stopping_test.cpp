#include <sys/stat.h>

#include "rig.hpp"

namespace bursar {
namespace {

using LocalStopping = LocalRig;

TEST_F(LocalStopping, AllRanksAreSignalledTogetherAndNoneIsKilledEarly) {
  // Each rank can finish only once it has seen that the other was signalled too.
  LaunchOrder job = shell_job(1, R"(
    trap 'touch got$NODE_RANK; until [ -e got0 -a -e got1 ]; do sleep 0.02; done; sleep 0.2; echo saved; exit 0' USR1
    echo >ready$NODE_RANK; sleep 600 & wait)",
                              2);
  job.program->signal = SIGUSR1;
  launch(job);
  wait_until([&] { return std::filesystem::exists(work / "ready0") && std::filesystem::exists(work / "ready1"); });
  const RunEnded ended = stop(job, 2s);
  EXPECT_EQ(ended.ending, RunEnding::stopped);
  EXPECT_EQ(ended.exit_code, 0);
  EXPECT_EQ(log(job), "saved\nsaved\n");
}

TEST_F(LocalStopping, AChildKeepsItsGraceAfterItsShellHasDied) {
  const LaunchOrder job = shell_job(1, R"(
    sh -c 'trap "sleep 1.2; echo saved; exit" TERM; echo $$ >pid; while :; do sleep 0.05; done' 2>/dev/null; true)");
  launch(job);
  const pid_t child = await_pid("pid");
  stop(job, 20s);
  EXPECT_EQ(log(job), "saved\n");
  EXPECT_FALSE(is_alive(child));
}

TEST_F(LocalStopping, TheKillReachesADescendantThatLeftTheSession) {
  const LaunchOrder job = shell_job(1, R"(
    trap '' TERM; (setsid env -i sh -c 'echo $$ >pid; exec sleep 600' &); exec sleep 600)");
  launch(job);
  const pid_t runaway = await_pid("pid");
  EXPECT_EQ(stop(job, 100ms).exit_code, 128 + SIGKILL);
  EXPECT_FALSE(is_alive(runaway));
}

TEST_F(LocalStopping, WhatAFinishedJobLeavesBehindIsEnded) {
  const RunEnded ended = run(shell_job(1, "setsid sleep 600 & echo $! >pid"));
  EXPECT_EQ(ended.exit_code, 0);
  EXPECT_FALSE(is_alive(await_pid("pid")));
}

TEST_F(LocalStopping, AFailedRankEndsTheGangWithItsCode) {
  const RunEnded ended = run(shell_job(1, "[ $NODE_RANK = 1 ] && exit 5; exec sleep 600", 2));
  EXPECT_EQ(ended.ending, RunEnding::exited);
  EXPECT_EQ(ended.exit_code, 5);
}

TEST_F(LocalStopping, AnOutputFileThatBlocksCannotOutlastTheKill) {
  ASSERT_EQ(::mkfifo((work / "pipe").c_str(), 0600), 0);
  LaunchOrder job = shell_job(1, "true");
  job.program->output = "pipe";
  launch(job);
  await<RunStarted>(job.job.id);
  EXPECT_EQ(stop(job, 0s).ending, RunEnding::stopped);
}

// A process frozen by version 1 of cgroups does not die of SIGKILL, like one that hangs in a driver.
class Freezer {
 public:
  Freezer() { ::mkdir(folder_.c_str(), 0755); }
  Freezer(const Freezer&) = delete;
  Freezer& operator=(const Freezer&) = delete;
  ~Freezer() {
    if (!works()) return;
    thaw();
    for (int tries = 0; tries < 500 && ::rmdir(folder_.c_str()) != 0; ++tries) std::this_thread::sleep_for(10ms);
  }

  [[nodiscard]] bool works() const { return std::filesystem::exists(folder_ / "freezer.state"); }
  void freeze(pid_t pid) const {
    write("cgroup.procs", std::to_string(pid));
    write("freezer.state", "FROZEN");
    wait_until([&] { return read_kernel_file(folder_ / "freezer.state") == "FROZEN\n"; });
  }
  void thaw() const { write("freezer.state", "THAWED"); }

 private:
  void write(const char* file, const std::string& text) const {
    write_all(open_file(folder_ / file, O_WRONLY).get(), text);
  }

  std::filesystem::path folder_ = "/sys/fs/cgroup/freezer/bursar-test-" + std::to_string(::getpid());
};

TEST_F(LocalStopping, ARankThatWillNotDieKeepsItsGpusAndFlagsItsNode) {
  const Freezer freezer;
  if (!freezer.works()) GTEST_SKIP() << "needs root, and the freezer of version 1 of cgroups";
  settings.kill_timeout = 300ms;
  restart();
  const LaunchOrder job = shell_job(1, "echo $$ >pid$NODE_RANK; exec sleep 600", 2);
  launch(job);
  freezer.freeze(await_pid("pid1"));
  engine->stop({.job = job.job});
  EXPECT_THAT(await<RunStuck>(job.job.id).nodes, testing::Contains("node2"));
  EXPECT_THAT(seen<RunEnded>(), testing::IsEmpty());
  freezer.thaw();
  EXPECT_EQ(await<RunEnded>(job.job.id).ending, RunEnding::stopped);
}

}  // namespace
}  // namespace bursar
