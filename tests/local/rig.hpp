#pragma once

#include <fcntl.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <mutex>
#include <stdexcept>
#include <thread>

#include "engine/local/local_engine.hpp"
#include "os/fd.hpp"
#include "os/processes.hpp"

namespace bursar {

using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace): only tests include this.

inline constexpr auto kTimeout = 30s;

template <typename Condition>
void wait_until(Condition condition) {
  const auto deadline = std::chrono::steady_clock::now() + kTimeout;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) throw std::runtime_error{"it never happened"};
    std::this_thread::sleep_for(5ms);
  }
}

inline bool is_alive(pid_t pid) {
  const auto found = process_trees([pid](const ProcessEntry& process) { return process.pid == pid; });
  return !found.empty() && !found.front().dead;
}

// A real local engine on two logical nodes of four GPUs, in a state folder of its own.
class LocalRig : public testing::Test {
 protected:
  void SetUp() override {
    std::filesystem::create_directories(work);
    std::filesystem::permissions(state, std::filesystem::perms{0755});
    std::filesystem::permissions(work, std::filesystem::perms{0777});
    restart();
  }

  void TearDown() override {
    for (const auto& [job, run] : launched_) {
      if (engine) engine->stop({.job = {.id = job}, .run = run});
      if (engine) await<RunEnded>(job, run);
    }
    engine.reset();
    std::filesystem::remove_all(state);
  }

  void restart(std::vector<KnownJob> known = {}) {
    engine.reset();
    events_.clear();
    engine = make_local_engine(settings);
    engine->start(std::move(known), [this](std::vector<EngineEvent> events) {
      const std::scoped_lock lock{mutex_};
      std::ranges::move(events, std::back_inserter(events_));
    });
    wait_until([&] { return !seen<Synced>().empty(); });
  }

  [[nodiscard]] LaunchOrder shell_job(int id, const std::string& commands, int nodes = 1) const {
    LaunchOrder order{.job = {.id = JobId{id}}, .nodes = {"node1", "node2"}, .each = {.gpus = 2}, .grace = 60s};
    order.nodes.resize(static_cast<std::size_t>(nodes));
    order.program = {.uid = ::geteuid(), .gid = ::getegid(), .command = {"sh", "-c", commands}, .directory = work};
    return order;
  }

  void launch(const LaunchOrder& order) {
    launched_.emplace_back(order.job.id, order.run);
    engine->launch(order);
  }

  RunEnded run(const LaunchOrder& order) {
    launch(order);
    return await<RunEnded>(order.job.id, order.run);
  }

  RunEnded stop(const LaunchOrder& order, Duration grace) {
    engine->stop({.job = order.job, .run = order.run, .grace = grace, .requeue = true});
    return await<RunEnded>(order.job.id, order.run);
  }

  template <typename Event>
  std::vector<Event> seen() {
    const std::scoped_lock lock{mutex_};
    std::vector<Event> found;
    for (const EngineEvent& event : events_) {
      if (const auto* wanted = std::get_if<Event>(&event)) found.push_back(*wanted);
    }
    return found;
  }

  template <typename Event>
  Event await(JobId job, int run = 1) {
    Event awaited;
    wait_until([&] {
      return std::ranges::any_of(seen<Event>(), [&](const Event& event) {
        awaited = event;
        return event.job == job && event.run == run;
      });
    });
    return awaited;
  }

  [[nodiscard]] std::string log(const LaunchOrder& order) const {
    const Program program = order.program.value_or(Program{});
    return engine->read_log({.job = order.job, .uid = program.uid, .gid = program.gid}).value().bytes;
  }

  // The first line that a job writes to this file of its folder.
  [[nodiscard]] std::string await_line(const char* name) const {
    wait_until([&] { return read_kernel_file(work / name).contains('\n'); });
    const std::string text = read_kernel_file(work / name);
    return text.substr(0, text.find('\n'));
  }
  [[nodiscard]] pid_t await_pid(const char* name) const { return std::stoi(await_line(name)); }
  void touch(const char* name) const { open_file(work / name, O_WRONLY | O_CREAT, 0644); }

  std::filesystem::path state = std::filesystem::temp_directory_path() / ("bursar-local-" + std::to_string(::getpid()));
  std::filesystem::path work = state / "work";
  LocalSettings settings{.state_folder = state, .logical_gpus = 4, .logical_nodes = 2};
  std::unique_ptr<Engine> engine;

 private:
  std::mutex mutex_;
  std::vector<EngineEvent> events_;
  std::vector<std::pair<JobId, int>> launched_;
};

}  // namespace bursar
