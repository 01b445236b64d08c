#include "server/access/token_routes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <string>
#include <utility>

#include "formats/durations.hpp"
#include "formats/json.hpp"
#include "formats/text.hpp"
#include "os/log.hpp"
#include "server/http/paging.hpp"

namespace bursar {
namespace {

constexpr Duration kUsualTokenLifetime = std::chrono::days{30};
constexpr Duration kSignInLinkLifetime = std::chrono::minutes{10};
constexpr std::size_t kLongestTokenName = 200;

json::object token_json(const Token& token, const Clock& clock) {
  return {{"id", token.id},
          {"kind", std::string{token_kind_name(token.kind)}},
          {"person", token.person},
          {"name", token.name},
          {"read_only", token.read_only},
          {"created_by", token.created_by},
          {"created_at", clock.text(token.created)},
          {"expires_at", clock.text(token.expires)}};
}

Response issued_response(const IssuedToken& issued, const Clock& clock) {
  json::object body = token_json(issued.token, clock);
  body["token"] = issued.secret;
  return json_response(body, HttpStatus::created);
}

Token token_draft(const Caller& caller, TokenKind kind, const JsonFields& fields) {
  return {.kind = kind,
          .person = caller.person,
          .read_only = fields.flag("read_only").value_or(false),
          .created_by = caller.person,
          .parent_id = caller.token_id};
}

Duration requested_lifetime(const JsonFields& fields, Duration longest) {
  const Duration lifetime = fields.duration("lifetime_seconds").value_or(std::min(kUsualTokenLifetime, longest));
  if (lifetime <= Duration::zero() || lifetime > longest) {
    throw InputError{fmt::format("a token lasts more than 0s and at most {}; choose a lifetime within that",
                                 format_duration(longest))};
  }
  return lifetime;
}

void create_token(Server& server, AccessState& access, const Request& request, const Reply& reply) {
  const json::object body = request.json();
  const JsonFields fields{body};
  fields.allow_only({"person", "name", "read_only", "lifetime_seconds"});
  const Duration lifetime = requested_lifetime(fields, access.settings->max_token_lifetime);
  Token draft = token_draft(request.caller, TokenKind::api, fields);
  draft.person = fields.text("person").value_or(draft.person);
  draft.name = fields.text("name").value_or("");
  if (!is_person_name(draft.person)) fields.refuse("person", "is not a name; give a user name, without spaces");
  if (draft.name.size() > kLongestTokenName || draft.name.contains('\0')) {
    fields.refuse("name", fmt::format("must be text of at most {} bytes", kLongestTokenName));
  }
  // Another's token runs programs as them, which is more than an administrator of bursar may otherwise do.
  if (draft.person != request.caller.person && !access.gate.accounts().runs_the_server(request.caller.person)) {
    throw HttpError{HttpStatus::forbidden, "only root or the server's user makes a token for someone else; ask them"};
  }
  server.write(reply, [&access, draft, lifetime](Control& control) mutable {
    draft.expires = control.now() + lifetime;
    const IssuedToken issued = access.tokens.issue(control, draft);
    control.after_commit(
        [token = issued.token] { log_info("{} made the token {} for {}", token.created_by, token.id, token.person); });
    return issued_response(issued, control.clock());
  });
}

Response list_tokens(const Tokens& tokens, const Control& control, const Request& request) {
  json::array items;
  for (const Token& token : tokens.all(control.now())) {
    if (request.caller.acts_for(token.person)) items.push_back(token_json(token, control.clock()));
  }
  return page_of(std::move(items), requested_page(request));
}

Response revoke_token(Tokens& tokens, Control& control, const Caller& caller, const std::string& id) {
  const auto token = tokens.with_id(id, control.now());
  if (!token)
    throw HttpError{HttpStatus::not_found, fmt::format("there is no token {}; see `bursar token list`", in_quotes(id))};
  if (!caller.acts_for(token->person)) {
    throw HttpError{HttpStatus::forbidden,
                    fmt::format("the token {} is {}'s; ask them or an administrator", id, token->person)};
  }
  tokens.revoke(control, id);
  control.after_commit([who = caller.person, id] { log_info("{} revoked the token {}", who, id); });
  return json_response(token_json(*token, control.clock()));
}

Response create_sign_in_link(AccessState& access, Control& control, const Request& request) {
  if (access.url.empty()) {
    throw HttpError{
        HttpStatus::conflict,
        "the server has no address for a browser; start it with --listen 127.0.0.1:8470, or set access.listen"};
  }
  const json::object body = request.json();
  const JsonFields fields{body};
  fields.allow_only({"read_only"});
  Token draft = token_draft(request.caller, TokenKind::sign_in, fields);
  draft.expires = control.now() + kSignInLinkLifetime;
  const IssuedToken issued = access.tokens.issue(control, draft);
  const std::string public_url = access.settings->public_url;
  // A fragment is never sent, so the code stays out of proxies' logs.
  const std::string url = fmt::format("{}/#sign-in={}", public_url.empty() ? access.url : public_url, issued.secret);
  return json_response(
      json::object{{"code", issued.secret}, {"url", url}, {"expires_at", control.clock().text(issued.token.expires)}},
      HttpStatus::created);
}

Response start_session(AccessState& access, Control& control, const std::string& code) {
  const auto link = access.tokens.with_secret(code, control.now());
  if (!link || link->kind != TokenKind::sign_in) {
    throw HttpError{HttpStatus::unauthorized,
                    "this link was used already or has expired; run `bursar dashboard` again"};
  }
  Token draft = *link;
  draft.kind = TokenKind::session;
  draft.expires = control.now() + access.settings->session_lifetime;
  const IssuedToken issued = access.tokens.issue(control, draft);
  access.tokens.revoke(control, link->id);
  return issued_response(issued, control.clock());
}

}  // namespace

void add_token_routes(Server& server, const std::shared_ptr<AccessState>& access) {
  Router& router = server.router();
  router.post("/v1/tokens", Allow::people, [&server, access](const Request& request, const Reply& reply) {
    create_token(server, *access, request, reply);
  });
  router.get("/v1/tokens", Allow::people, server.reads([access](const Control& control, const Request& request) {
    return list_tokens(access->tokens, control, request);
  }));
  router.del("/v1/tokens/{id}", Allow::owner, server.writes([access](Control& control, const Request& request) {
    return revoke_token(access->tokens, control, request.caller, request.parameter("id"));
  }));
}

void add_sign_in_routes(Server& server, const std::shared_ptr<AccessState>& access) {
  Router& router = server.router();
  router.post("/v1/sign-in-links", Allow::people, server.writes([access](Control& control, const Request& request) {
    return create_sign_in_link(*access, control, request);
  }));
  router.post("/v1/sessions", Allow::anyone, [&server, access](const Request& request, const Reply& reply) {
    const json::object body = request.json();  // Here, so that a stranger's large body never occupies the scheduler.
    server.write(reply, [access, code = JsonFields{body}.required_text("code")](Control& control) {
      return start_session(*access, control, code);
    });
  });
  router.del("/v1/sessions/current", Allow::readers, server.writes([access](Control& control, const Request& request) {
    const auto token = access->tokens.with_id(request.caller.token_id, control.now());
    if (token && token->kind == TokenKind::session) access->tokens.revoke(control, token->id);
    return Response{.status = HttpStatus::no_content};
  }));
}

}  // namespace bursar
