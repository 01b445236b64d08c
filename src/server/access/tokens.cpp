#include "server/access/tokens.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <ranges>
#include <utility>

#include "server/access/secrets.hpp"
#include "server/control/control.hpp"
#include "server/http/response.hpp"
#include "store/database.hpp"

namespace bursar {
namespace {

constexpr std::array<std::string_view, 3> kTokenKindNames{"api", "sign_in", "session"};
constexpr std::ptrdiff_t kMostTokensPerPerson = 1000;

std::string token_id_for(const std::string& hash) {
  constexpr std::size_t kIdLength = 12;
  return hash.substr(0, kIdLength);
}

TokenKind token_kind_named(std::string_view name) {
  const auto* found = std::ranges::find(kTokenKindNames, name);
  if (found == kTokenKindNames.end()) throw StoreError{fmt::format("a token has the unknown kind \"{}\"", name)};
  return static_cast<TokenKind>(found - kTokenKindNames.begin());
}

std::map<std::string, Token, std::less<>> stored_tokens(Database& db) {
  std::map<std::string, Token, std::less<>> stored;
  db.query("SELECT id, hash, kind, person, name, read_only, created_by, parent_id, created, expires FROM tokens", {},
           [&](const Row& row) {
             Token token;
             std::string kind;
             row.read(token.id, token.hash, kind, token.person, token.name, token.read_only, token.created_by,
                      token.parent_id, token.created, token.expires);
             token.kind = token_kind_named(kind);
             stored.emplace(token.id, token);
           });
  return stored;
}

}  // namespace

std::string_view token_kind_name(TokenKind kind) { return kTokenKindNames.at(std::to_underlying(kind)); }

void Tokens::load(Database& db) {
  auto stored = stored_tokens(db);
  const std::scoped_lock lock{mutex_};
  by_id_ = std::move(stored);
  loaded_ = true;
  ++revision_;
}

void Tokens::follow(Database& db, std::uint64_t revision) {
  auto stored = stored_tokens(db);
  const std::scoped_lock lock{mutex_};
  if (revision != revision_) return;
  by_id_ = std::move(stored);
  loaded_ = true;
}

std::uint64_t Tokens::revision() const {
  const std::scoped_lock lock{mutex_};
  return revision_;
}

bool Tokens::loaded() const {
  const std::scoped_lock lock{mutex_};
  return loaded_;
}

IssuedToken Tokens::issue(Control& control, Token draft) {
  const Time now = control.now();
  if (std::ranges::count(all(now), draft.person, &Token::person) >= kMostTokensPerPerson) {
    throw HttpError{HttpStatus::conflict, fmt::format("{} has {} tokens, which is the limit; revoke some with `bursar "
                                                      "token revoke`",
                                                      draft.person, kMostTokensPerPerson)};
  }
  if (!draft.parent_id.empty()) {
    const auto parent = with_id(draft.parent_id, now);
    if (!parent)
      throw HttpError{HttpStatus::unauthorized, "your token has just ended; make another with `bursar token`"};
    draft.expires = std::min(draft.expires, parent->expires);
  }
  std::string secret = new_secret();
  draft.hash = hash_of_secret(secret);
  draft.id = token_id_for(draft.hash);
  draft.created = now;

  control.db().execute("DELETE FROM tokens WHERE expires <= ?", {now});
  control.db().execute(
      "INSERT INTO tokens (id, hash, kind, person, name, read_only, created_by, parent_id, created, expires) "
      "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
      {draft.id, draft.hash, token_kind_name(draft.kind), draft.person, draft.name, draft.read_only, draft.created_by,
       draft.parent_id, draft.created, draft.expires});

  const std::scoped_lock lock{mutex_};
  std::erase_if(by_id_, [now](const auto& entry) { return entry.second.expires <= now; });
  by_id_.emplace(draft.id, draft);
  ++revision_;
  return {.token = std::move(draft), .secret = std::move(secret)};
}

void Tokens::revoke(Control& control, const std::string& id) {
  const std::vector<Token> live = all(control.now());
  std::vector<std::string> doomed{id};
  while (!doomed.empty()) {
    const std::string next = std::move(doomed.back());
    doomed.pop_back();
    for (const Token& token : live) {
      if (token.parent_id == next) doomed.push_back(token.id);
    }
    control.db().execute("DELETE FROM tokens WHERE id = ?", {next});
    const std::scoped_lock lock{mutex_};
    by_id_.erase(next);
    ++revision_;
  }
}

// Only hashes are compared, so the time that this takes tells nothing about any secret.
std::optional<Token> Tokens::with_secret(std::string_view secret, Time now) const {
  const std::string hash = hash_of_secret(secret);
  auto token = with_id(token_id_for(hash), now);
  return token && token->hash == hash ? token : std::nullopt;
}

std::optional<Token> Tokens::with_id(std::string_view id, Time now) const {
  const std::scoped_lock lock{mutex_};
  const auto found = by_id_.find(id);
  return found != by_id_.end() && now < found->second.expires ? std::optional{found->second} : std::nullopt;
}

std::vector<Token> Tokens::all(Time now) const {
  std::vector<Token> live;
  const std::scoped_lock lock{mutex_};
  for (const Token& token : std::views::values(by_id_)) {
    if (now < token.expires) live.push_back(token);
  }
  std::ranges::stable_sort(live, {}, &Token::created);
  return live;
}

}  // namespace bursar
