#pragma once

#include <functional>
#include <memory>
#include <string>
#include <utility>

#include "server/clock.hpp"
#include "server/configuration.hpp"
#include "server/control/control.hpp"
#include "server/http/router.hpp"
#include "server/observers.hpp"
#include "server/options.hpp"
#include "server/settings.hpp"
#include "store/open.hpp"

namespace bursar {

class ControlLoop;
class Workers;

// What a server takes from the world. Tests put a clock, a store or an engine of their own in its place.
struct Surroundings {
  TimeSource time;
  std::function<std::unique_ptr<Database>(const StoreAddress&, StoreAccess)> open_store;
  std::function<std::unique_ptr<Engine>(const Server&, const ClusterSettings&)> make_engine;

  static Surroundings real();
};

// What a feature is installed into. It keeps its own state in what its handlers and observers capture.
class Server {
 public:
  Server(const ServeOptions& flags, Surroundings surroundings);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server();

  [[nodiscard]] const ServeOptions& options() const { return options_; }
  [[nodiscard]] const Clock& clock() const { return clock_; }
  [[nodiscard]] std::shared_ptr<const ServerSettings> settings() const { return settings_.get(); }
  [[nodiscard]] const StoreAddress& store_address() const { return store_address_; }
  // False once another server may have become the leader. Cheap, on any thread.
  [[nodiscard]] bool may_act() const;

  // While installing.
  [[nodiscard]] Router& router() { return router_; }
  [[nodiscard]] Observers& observers() { return observers_; }
  [[nodiscard]] Configuration& configuration() { return configuration_; }
  void every(Duration period, std::function<void(Control&)> task);

  // Handlers for the router, each answering with what it returns or throws.
  Handler reads(std::function<Response(const Control&, const Request&)> answer);
  Handler writes(std::function<Response(Control&, const Request&)> answer);
  Handler works(std::function<Response(Database&, const Request&)> answer);

  // The same steps, to be chained from any thread. What a task throws is sent to `reply`.
  // On the control thread, between batches: it sees only what is durable.
  void read(const Reply& reply, std::function<void(const Control&)> task);
  void read_after(Duration delay, const Reply& reply, std::function<void(const Control&)> task);
  // On the control thread, inside a batch. The answer is sent after the commit, and is 503 if that fails.
  void write(const Reply& reply, std::function<Response(Control&)> task);
  // On a worker, with a connection that only reads, from one unchanging view of the store.
  void work(const Reply& reply, std::function<void(Database&)> task);

  // With nobody to answer, so what they throw is logged.
  void post(std::function<void(Control&)> task);  // Inside a batch. Dropped if the store is failing.
  void after(Duration delay, std::function<void(Control&)> task);
  void work(std::function<void(Database&)> task);
  void background(std::function<void()> task);  // On a worker, for what blocks and needs no store.

  // For whoever runs the server.
  [[nodiscard]] Clusters make_clusters() const;  // With engines that have read their options, and not started.
  [[nodiscard]] ControlLoop& loop() { return *loop_; }
  void reload();  // The configuration file. Changes nothing if it throws.
  void stop_workers();

 private:
  bool configured_ = false;
  Configuration configuration_;
  Setting<ServerSettings> settings_;
  ServeOptions options_;
  Surroundings surroundings_;
  StoreAddress store_address_;
  Clock clock_;
  Router router_;
  Observers observers_;
  std::unique_ptr<ControlLoop> loop_;
  std::unique_ptr<Workers> workers_;
};

}  // namespace bursar
