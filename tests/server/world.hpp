#pragma once

// A real server and store, turned by hand, among clocks and clusters that the test plays.

#include <unistd.h>

#include <chrono>
#include <future>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "formats/json.hpp"
#include "played_cluster.hpp"
#include "scratch.hpp"
#include "server/server.hpp"

namespace bursar {

// Unwinds the server from inside a write. It is no std::exception, so nothing there catches it.
struct Killed {};

class World {
 public:
  explicit World(std::string_view configuration = "", std::string_view budgets = "budget,share\na,1\nb,1\n");

  PlayedCluster& add_cluster(const std::string& name, int nodes_of_eight);

  void start();  // Kills the server first, if there is one.
  void kill() { server_.reset(); }
  [[nodiscard]] Server& server() const { return *server_; }

  // Moves the clocks, a minute at a time. A server that is killed meanwhile is started again at once.
  void pass_time(Duration duration);
  void settle();  // Turns the server until it has nothing more to do now.

  // As `caller`, and again if the server is killed before it answers.
  json::value call(std::string_view method, std::string_view path, const json::object& body = {},
                   const NamedValues& headers = {});
  // Only hands the request over. The answer comes as the server turns.
  std::future<Response> send(std::string_view method, std::string_view path, const json::object& body = {},
                             NamedValues headers = {});
  json::value get(std::string_view path) { return call("GET", path); }
  json::value job(std::int64_t id) { return get("/v1/jobs/" + std::to_string(id)); }
  std::int64_t submit(json::object terms);  // With an idempotency key, as the client does.

  BudgetStatus budget(std::string_view path, std::string_view cluster = "main");
  std::string faults() { return to_text(get("/v1/store/verification").at("faults")); }

  Caller caller{
      .person = "ana", .proof = Proof::peer_credentials, .administrator = true, .uid = ::geteuid(), .gid = ::getegid()};
  Scratch scratch;
  Duration since_boot = std::chrono::hours{1};
  Time wall_at_boot = std::chrono::sys_days{std::chrono::October / 24 / 2026} + std::chrono::hours{21};
  std::string boot_id = "first";
  std::optional<int> writes_until_kill;  // Statements, and both sides of each commit.
  int kills = 0;
  bool store_refuses_writes = false;

 private:
  void turn();
  [[nodiscard]] std::vector<EngineKind> played_engines();
  [[nodiscard]] Surroundings surroundings();

  ServeOptions flags_;
  std::map<std::string, PlayedCluster> clusters_;
  int submissions_ = 0;
  std::unique_ptr<Server> server_;
};

}  // namespace bursar
