#include "world.hpp"

#include <future>
#include <ranges>
#include <stdexcept>
#include <thread>

#include "formats/output_file.hpp"
#include "formats/text.hpp"
#include "server/engines/engines.hpp"

namespace bursar {
namespace {

class MortalDatabase final : public Database {
 public:
  MortalDatabase(std::unique_ptr<Database> real, World& world)
      : real_{std::move(real)}, writes_left_{world.writes_until_kill}, refuses_writes_{world.store_refuses_writes} {}

  bool has_table(std::string_view name) override { return real_->has_table(name); }
  bool try_lead() override { return real_->try_lead(); }
  void check_alive() override { real_->check_alive(); }

 private:
  void count_write() {
    if (refuses_writes_) throw StoreError{"it takes no writes"};
    if (!writes_left_ || (*writes_left_)-- > 0) return;
    writes_left_.reset();
    throw Killed{};
  }

  std::int64_t run(std::string_view sql, std::span<const SqlValue> parameters, const RowVisitor& visit) override {
    if (visit) {
      real_->query(sql, parameters, visit);
      return 0;
    }
    count_write();
    return real_->execute(sql, parameters);
  }

  void run_script(std::string_view script) override {
    if (script == "ROLLBACK") {
      real_->rollback();
    } else if (script == "COMMIT") {
      count_write();
      real_->commit();
      count_write();
    } else {
      real_->define(script);
    }
  }

  void begin_writing() override {}
  void begin_reading() override {}

  std::unique_ptr<Database> real_;
  std::optional<int>& writes_left_;
  const bool& refuses_writes_;
};

class KeptAnswer final : public Reply::Sink {
 public:
  std::promise<Response> promise;

  void send(Response response) override { promise.set_value(std::move(response)); }
  std::shared_ptr<Stream> stream(Response /*head*/) override { throw std::logic_error{"a stream needs a socket"}; }
  std::shared_ptr<Stream> upgrade(std::string /*protocol*/) override { return stream({}); }
  [[nodiscard]] bool abandoned() const override { return false; }
};

}  // namespace

World::World(std::string_view configuration, std::string_view budgets)
    : flags_{.state = scratch.folder(),
             .config = scratch.folder() / "bursar.yaml",
             .budgets = scratch.folder() / "budgets.csv",
             .database = scratch.database()} {
  write_text_file(flags_.config, configuration);
  write_text_file(flags_.budgets, budgets);
  if (budgets.empty()) flags_.budgets.clear();
}

PlayedCluster& World::add_cluster(const std::string& name, int nodes_of_eight) {
  PlayedCluster& cluster = clusters_[name] = {.now = &since_boot};
  for (int node = 1; node <= nodes_of_eight; ++node) {
    cluster.nodes.push_back({.name = name + std::to_string(node), .resources = {.gpus = 8}});
  }
  return cluster;
}

std::vector<EngineKind> World::played_engines() {
  std::vector<EngineKind> kinds = engine_kinds();
  for (EngineKind& kind : kinds) {
    kind.make = [this](const EngineRequest& request) {
      return std::make_unique<PlayedEngine>(clusters_.at(request.cluster));
    };
  }
  return kinds;
}

Surroundings World::surroundings() {
  return {.time = {.boot_id = boot_id,
                   .since_boot = [this] { return since_boot; },
                   .wall = [this] { return wall_at_boot + since_boot; }},
          .open_store = [this](const StoreAddress& address, StoreAccess access) -> std::unique_ptr<Database> {
            if (access == StoreAccess::read) return open_database(address, access);
            return std::make_unique<MortalDatabase>(open_database(address, access), *this);
          },
          .engines = played_engines()};
}

void World::start() {
  kill();
  // PostgreSQL frees a lock a moment after its connection closes.
  if (Scratch::on_postgres()) {
    const auto db = scratch.open();
    while (db->scalar<int>("SELECT 1 FROM pg_locks WHERE locktype = 'advisory'")) std::this_thread::yield();
  }
  server_ = std::make_unique<Server>(flags_, surroundings());

  try {
    server_->loop().start(server_->make_clusters());
  } catch (const Killed&) {
    ++kills;
    start();
  }
  settle();
}

void World::turn() {
  for (auto& [name, cluster] : clusters_) cluster.report_ends();
  try {
    if (server_) server_->loop().turn();
  } catch (const Killed&) {
    ++kills;
    start();
  }
}

void World::settle() {
  // The longest exchange is: a stop, its end, a launch, an entry in the engine's queue, and a start.
  for (int turns = 0; turns < 5; ++turns) turn();
}

void World::pass_time(Duration duration) {
  for (const Duration until = since_boot + duration; since_boot < until;) {
    since_boot = std::min<Duration>(until, since_boot + std::chrono::minutes{1});
    settle();
  }
}

std::future<Response> World::send(std::string_view method, std::string_view path, const json::object& body,
                                  NamedValues headers) {
  const std::vector<std::string> parts = split_list(path, "?&");
  NamedValues query;
  for (const std::string& each : parts | std::views::drop(1)) {
    query.emplace_back(each.substr(0, each.find('=')), each.substr(each.find('=') + 1));
  }
  const Request request{.method = std::string{method},
                        .segments = split_list(parts.front(), "/"),
                        .query_values = std::move(query),
                        .headers = std::move(headers),
                        .body = to_text(body),
                        .caller = caller};
  const auto sink = std::make_shared<KeptAnswer>();
  std::future<Response> answer = sink->promise.get_future();
  server_->router().dispatch(request, Reply{sink});
  return answer;
}

json::value World::call(std::string_view method, std::string_view path, const json::object& body,
                        const NamedValues& headers) {
  std::future<Response> answer;
  for (int asked_at = -1; asked_at != kills || answer.wait_for(Duration{1}) != std::future_status::ready; turn()) {
    if (std::exchange(asked_at, kills) != kills) answer = send(method, path, body, headers);
  }
  settle();
  return parse_json(answer.get().body);
}

std::int64_t World::submit(json::object terms) {
  terms["command"] = "train";
  const json::value answer = call("POST", "/v1/jobs", terms, {{"idempotency-key", std::to_string(++submissions_)}});
  if (!answer.as_object().contains("id")) throw std::runtime_error{to_text(answer)};
  return answer.at("id").as_int64();
}

BudgetStatus World::budget(std::string_view path, std::string_view cluster) {
  BudgetStatus found;
  server_->tasks().post([&](Context& context) {
    const BudgetId id = context.scheduler().budgets().find(path)->id;
    for (const BudgetStatus& status : context.scheduler().budget_statuses(cluster)) {
      if (status.budget == id) found = status;
    }
  });
  settle();
  return found;
}

}  // namespace bursar
