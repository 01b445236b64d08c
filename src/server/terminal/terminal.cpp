#include "server/terminal/terminal.hpp"

#include <fmt/core.h>

#include <memory>

#include "engine/local/local_engine.hpp"
#include "engine/local/run/terminal_frames.hpp"
#include "server/jobs/routes.hpp"
#include "server/server.hpp"
#include "server/terminal/relay.hpp"

namespace bursar {
namespace {

Fd open_terminal(const Control& control, const Request& request) {
  const Job job = control.job(job_id_in(request));
  const std::string id = to_string(job.id());
  require_owner(request.caller, job, "attach to it");
  if (request.header("upgrade") != kTerminalProtocol) {
    throw InputError{
        fmt::format("this route needs the header Upgrade: {}; `bursar attach` sends it", kTerminalProtocol)};
  }
  if (!job.terminal) throw InputError{fmt::format("job {0} has no terminal; follow it with `bursar logs -f {0}`", id)};
  // To type there is to act as that Unix user, which neither a role nor a token can grant.
  if (request.caller.uid != job.uid && request.caller.uid != uid_t{0}) {
    throw HttpError{HttpStatus::forbidden, fmt::format("only the Unix user of job {}, or root, may attach to it", id)};
  }
  const auto* engine = dynamic_cast<const LocalEngine*>(control.engine(job.cluster));
  Fd terminal = engine != nullptr && job.has_run() ? engine->connect_terminal(job.id(), job.runs) : Fd{};
  if (!terminal) throw HttpError{HttpStatus::conflict, fmt::format("job {} is not running; attach when it is", id)};
  return terminal;
}

}  // namespace

void install_terminal(Server& server) {
  const auto relay = std::make_shared<TerminalRelay>();
  const auto attach = [&server, relay](const Request& request, const Reply& reply) {
    server.read(reply, [relay, request, reply](const Control& control) {
      Fd terminal = open_terminal(control, request);
      relay->join(std::move(terminal), reply.upgrade(std::string{kTerminalProtocol}));
    });
  };
  server.router().get("/v1/jobs/{id}/terminal", Allow::owner, attach);
  server.observers().stopping.add([relay] { relay->stop(); });
}

}  // namespace bursar
