#include "server/terminal/terminal.hpp"

#include <fmt/core.h>

#include <memory>

#include "engine/local/run/terminal_frames.hpp"
#include "server/job_api/routes.hpp"
#include "server/runtime/observers.hpp"
#include "server/runtime/tasks.hpp"
#include "server/terminal/relay.hpp"

namespace bursar {
namespace {

Fd open_terminal(const JobContext& context, const Request& request) {
  const Job job = context.job(job_id_in(request));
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
  const Engine* engine = context.engine(job.cluster);
  Fd terminal = engine != nullptr && job.has_run() ? engine->connect_terminal(job.id(), job.runs) : Fd{};
  if (!terminal) throw HttpError{HttpStatus::conflict, fmt::format("job {} is not running; attach when it is", id)};
  return terminal;
}

}  // namespace

void install_terminal(Router& router, Tasks& tasks, Observers& observers) {
  const auto relay = std::make_shared<TerminalRelay>();
  const auto attach = [&tasks, relay](const Request& request, const Reply& reply) {
    tasks.read(reply, [relay, request, reply](const JobContext& context) {
      Fd terminal = open_terminal(context, request);
      relay->join(std::move(terminal), reply.upgrade(std::string{kTerminalProtocol}));
    });
  };
  router.get("/v1/jobs/{id}/terminal", Allow::owner, attach);
  observers.stopping.add([relay] { relay->stop(); });
}

}  // namespace bursar
