#include "server/server.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <exception>
#include <string_view>
#include <system_error>

#include "os/log.hpp"
#include "server/control/loop.hpp"
#include "server/control/workers.hpp"
#include "server/engines/engines.hpp"

namespace bursar {
namespace {

// An engine would refuse the file too, but cannot say which line named it.
void require_readable(const YamlSection& options, std::string_view key) {
  const auto file = options.path(key);
  if (!file || file->empty() || ::access(file->c_str(), R_OK) == 0) return;
  const std::string cause = std::generic_category().message(errno);
  options.refuse(key, fmt::format("cannot read {}: {}; check the path", file->string(), cause));
}

std::unique_ptr<Engine> make_named_engine(const Server& server, const ClusterSettings& cluster) {
  const EngineRequest request{.cluster = cluster.name, .options = cluster.options};
  if (cluster.engine == "slurm") {
    require_readable(cluster.options, "conf");
    return make_slurm_engine(server, request);
  }
  if (cluster.engine == "kubernetes") {
    require_readable(cluster.options, "kubeconfig");
    return make_kubernetes_engine(server, request);
  }
  return make_local_engine(server, request);
}

ServeOptions with_settings(ServeOptions options, const ServerSettings& settings) {
  options.state = settings.state;
  options.database = settings.database;
  options.shadow = settings.shadow;
  return options;
}

// Some settings are built into the Scheduler, the store or the engines, and keep their first values.
void keep_fixed_settings(ServerSettings& next, const ServerSettings& first) {
  for (const ClusterSettings& cluster : next.clusters) {
    for (const std::string& key : cluster.options.keys()) cluster.options.ignore(key);
  }
  const bool same_clusters = std::ranges::equal(next.clusters, first.clusters, [](const auto& left, const auto& right) {
    return left.name == right.name && left.engine == right.engine;
  });
  if (!same_clusters || next.state != first.state || next.database != first.database || next.shadow != first.shadow ||
      next.policy.window != first.policy.window) {
    throw InputError{"a change of state, database, shadow, clusters or policy.window needs a restart"};
  }
  next.clusters = first.clusters;
}

WriteTask unanswered(std::function<void(Control&)> task) {
  return {.run = [task = std::move(task)](Control& control) {
    task(control);
    return Response{};
  }};
}

void log_failure_of(const std::function<void()>& task) {
  try {
    task();
  } catch (const std::exception& error) {
    log_error("{}", error.what());
  }
}

}  // namespace

Surroundings Surroundings::real() {
  return {.time = TimeSource::machine(), .open_store = open_database, .make_engine = make_named_engine};
}

Server::Server(const ServeOptions& flags, Surroundings surroundings)
    : configuration_{flags.config},
      settings_{configuration_.read([this, flags](const YamlSection& root) {
        ServerSettings settings = read_server_settings(root, flags);
        if (configured_) keep_fixed_settings(settings, *settings_.get());
        return settings;
      })},
      options_{with_settings(flags, *settings_.get())},
      surroundings_{std::move(surroundings)},
      store_address_{StoreAddress::of(options_.database, options_.state)},
      clock_{surroundings_.time} {
  configured_ = true;
  const auto open = [this](StoreAccess access) { return surroundings_.open_store(store_address_, access); };
  loop_ = std::make_unique<ControlLoop>(*this, clock_, open, [this] { return make_clusters(); });
  workers_ = std::make_unique<Workers>([open] { return open(StoreAccess::read); });
}

Server::~Server() {
  loop_->inbox().close();
  workers_->stop();
}

Clusters Server::make_clusters() const {
  Clusters clusters;
  const std::shared_ptr<const ServerSettings> configured = settings();
  for (const ClusterSettings& each : configured->clusters) {
    clusters[each.name] = {
        .name = each.name, .engine_name = each.engine, .engine = surroundings_.make_engine(*this, each)};
  }
  return clusters;
}

void Server::reload() {
  configuration_.reload();
  post([this](Control& control) {
    control.scheduler().set_settings(settings()->policy);
    observers_.reconfigured(control);
  });
}

bool Server::may_act() const { return loop_->may_act(); }

void Server::every(Duration period, std::function<void(Control&)> task) { loop_->every(period, std::move(task)); }

Handler Server::reads(std::function<Response(const Control&, const Request&)> answer) {
  return [this, answer = std::move(answer)](const Request& request, const Reply& reply) {
    read(reply, [answer, request, reply](const Control& control) { reply.send(answer(control, request)); });
  };
}

Handler Server::writes(std::function<Response(Control&, const Request&)> answer) {
  return [this, answer = std::move(answer)](const Request& request, const Reply& reply) {
    write(reply, [answer, request](Control& control) { return answer(control, request); });
  };
}

Handler Server::works(std::function<Response(Database&, const Request&)> answer) {
  return [this, answer = std::move(answer)](const Request& request, const Reply& reply) {
    work(reply, [answer, request, reply](Database& db) { reply.send(answer(db, request)); });
  };
}

void Server::read(const Reply& reply, std::function<void(const Control&)> task) {
  loop_->inbox().put(ReadTask{.reply = reply, .run = std::move(task)});
}

void Server::read_after(Duration delay, const Reply& reply, std::function<void(const Control&)> task) {
  loop_->inbox().put_after(delay, ReadTask{.reply = reply, .run = std::move(task)});
}

void Server::write(const Reply& reply, std::function<Response(Control&)> task) {
  loop_->inbox().put(WriteTask{.reply = reply, .run = std::move(task)});
}

void Server::work(const Reply& reply, std::function<void(Database&)> task) {
  workers_->run([reply, task = std::move(task)](ReadingConnection& connection) {
    reply.guard([&] {
      try {
        connection.read(task);
      } catch (const StoreError& error) {
        throw HttpError{HttpStatus::unavailable, fmt::format("the store cannot be read ({}); try again", error.what())};
      }
    });
  });
}

void Server::post(std::function<void(Control&)> task) { loop_->inbox().put(unanswered(std::move(task))); }

void Server::after(Duration delay, std::function<void(Control&)> task) {
  loop_->inbox().put_after(delay, unanswered(std::move(task)));
}

void Server::work(std::function<void(Database&)> task) {
  workers_->run(
      [task = std::move(task)](ReadingConnection& connection) { log_failure_of([&] { connection.read(task); }); });
}

void Server::background(std::function<void()> task) {
  workers_->run([task = std::move(task)](ReadingConnection& /*connection*/) { log_failure_of(task); });
}

void Server::stop_workers() { workers_->stop(); }

}  // namespace bursar
