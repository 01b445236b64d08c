#include "server/access/access.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "core/enum_names.hpp"
#include "formats/json.hpp"
#include "os/log.hpp"
#include "server/access/access_state.hpp"
#include "server/access/notebook_access.hpp"
#include "server/access/openapi_text.hpp"
#include "server/access/standby_tokens.hpp"
#include "server/access/token_routes.hpp"
#include "server/http/paging.hpp"
#include "server/runtime/observers.hpp"
#include "store/open.hpp"

namespace bursar {
namespace {

// The host as a browser would need it in a URL.
std::string reachable_host(const std::string& host) {
  if (host != "0.0.0.0" && host != "::") return host.contains(':') ? fmt::format("[{}]", host) : host;
  std::array<char, HOST_NAME_MAX + 1> name{};
  return ::gethostname(name.data(), name.size() - 1) == 0 ? name.data() : "localhost";
}

std::string listen_on_tcp(HttpServer& http, const ListenAddress& address, const AccessSettings& settings) {
  const std::uint16_t port = http.listen(TcpListening{
      .host = address.host, .port = address.port, .tls = settings.tls, .allow_plaintext = settings.allow_plaintext});
  return fmt::format("{}://{}:{}", settings.tls ? "https" : "http", reachable_host(address.host), port);
}

void warn_of_open_proxy(const AccessSettings& settings) {
  const auto has_loopback = [](const Subnet& subnet) { return subnet.contains("127.0.0.1") || subnet.contains("::1"); };
  if (settings.proxy && settings.proxy->secret_hash.empty() &&
      std::ranges::any_of(settings.proxy->from, has_loopback)) {
    log_warning("any program on this machine, jobs included, can pose as the proxy; set access.proxy.secret_file");
  }
}

void open_sockets(const ServeOptions& options, AccessState& access, const std::optional<ListenAddress>& flag) {
  const auto settings = access.settings.get();
  if (const auto address = flag ? flag : settings->listen) {
    access.url = listen_on_tcp(access.http, *address, *settings);
    log_info("listening on {}", access.url);
    if (!settings->tls && (address->host == "localhost" || address->host == "127.0.0.1" || address->host == "::1")) {
      access.loopback_notebooks =
          NotebookOrigins::parse("http://*.localhost" + access.url.substr(access.url.rfind(':')));
    }
  }
  warn_of_open_proxy(*settings);
  access.http.listen(options.socket());
  access.http.start();
}

void adopt_settings(AccessState& access) {
  const auto settings = access.settings.get();
  access.http.set_limits(settings->limits);
  if (settings->tls) access.http.set_certificate(*settings->tls);
  warn_of_open_proxy(*settings);
}

void alert_to_restart(const AccessSettings& settings, const AccessSettings& at_start,
                      std::vector<std::string>& alerts) {
  if (settings.listen == at_start.listen && settings.tls.has_value() == at_start.tls.has_value()) return;
  alerts.emplace_back("the configuration of access.listen, or of whether it has TLS, has changed, and needs a restart");
}

json::object caller_json(const Caller& caller) {
  return {{"person", caller.person},
          {"administrator", caller.administrator},
          {"read_only", caller.read_only},
          {"identified_by", name_of(caller.proof)}};
}

json::array routes_json(const Router& router) {
  json::array items;
  for (const Route& route : router.routes()) {
    items.push_back(json::object{{"method", route.method}, {"path", route.pattern}, {"allow", name_of(route.allow)}});
  }
  return items;
}

void revoke_tokens(Tokens& tokens, Context& context, Retirement& retirement) {
  for (const Token& token : tokens.all(context.now())) {
    if (token.person != retirement.person) continue;
    retirement.items.push_back({"token", fmt::format("the {} token {}{}{}", name_of(token.kind), token.id,
                                                     token.name.empty() ? "" : ", ", token.name)});
    if (!retirement.dry_run) tokens.revoke(context, token.id);
  }
}

void add_description_routes(Router& router) {
  router.get("/v1/me", Allow::readers,
             [](const Request& request, const Reply& reply) { reply.json(caller_json(request.caller)); });
  router.get("/v1/routes", Allow::readers, [&router](const Request& request, const Reply& reply) {
    reply.send(page_of(routes_json(router), requested_page(request)));
  });
  router.get("/v1/openapi.yaml", Allow::readers, [](const Request& /*request*/, const Reply& reply) {
    reply.send(text_response(std::string{openapi_text()}, "application/yaml"));
  });
}

}  // namespace

std::function<bool(std::string_view)> install_access(
    Router& router, Tasks& tasks, Observers& observers, Configuration& configuration, const ServeOptions& options,
    const StoreAddress& store, const ControlLoop& loop,
    std::function<void(JobId, const Request&, const Reply&)> serve_notebook) {
  std::optional<ListenAddress> flag;
  if (!options.listen.empty()) flag = parse_listen_address(options.listen);
  const auto access = std::make_shared<AccessState>(router, tasks.clock(), configuration);

  access->handle = [&state = *access, &tasks, serve = std::move(serve_notebook)](Request request, const Reply& reply) {
    const std::optional<JobId> notebook = state.notebook_origins().job_at(request.header("host").value_or(""));
    if (!notebook) {
      state.gate.admit(std::move(request), reply);
    } else if (admit_to_notebook(state, tasks, *notebook, request, reply)) {
      serve(*notebook, request, reply);
    }
  };

  add_description_routes(router);
  add_notebook_routes(router, tasks, observers, access);
  add_token_routes(router, tasks, access);
  add_sign_in_routes(router, tasks, access);
  if (store.is_postgres()) follow_tokens_on_standby(tasks, observers, loop, access);

  observers.load.add([access](Context& context) {
    access->tokens.load(context.db());
    access->gate.accept_munge_by_default(context.settings()->any_engine(&EngineAbilities::munge));
  });
  observers.retire.add(
      [access](Context& context, Retirement& retirement) { revoke_tokens(access->tokens, context, retirement); });
  observers.vet_caller.add([access](const Context& context, const RequestOrigin& origin) {
    if (origin.token_id.empty() || access->tokens.with_id(origin.token_id, context.now())) return;
    throw HttpError{HttpStatus::unauthorized, "your token has just ended; make another with `bursar token`"};
  });
  observers.reconfigured.add([access] { adopt_settings(*access); });
  observers.alert.add([access, at_start = access->settings.get()](std::vector<std::string>& alerts) {
    alert_to_restart(*access->settings.get(), *at_start, alerts);
  });
  observers.serving.add([&options, access, flag] { open_sockets(options, *access, flag); });
  observers.stopping.add([access] { access->http.stop(); });
  return [access, &clock = tasks.clock()](std::string_view secret) {
    const std::optional<Token> token = access->tokens.with_secret(secret, clock.now());
    return token && token->kind == TokenKind::join;
  };
}

}  // namespace bursar
