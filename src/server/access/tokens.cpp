#include "server/access/tokens.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "server/access/records.hpp"
#include "server/access/secrets.hpp"
#include "server/http/response.hpp"
#include "server/runtime/context.hpp"

namespace bursar {
namespace {

constexpr std::ptrdiff_t kMostTokensPerPerson = 1000;

std::string token_id_for(const std::string& hash) {
  constexpr std::size_t kIdLength = 12;
  return hash.substr(0, kIdLength);
}

}  // namespace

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

IssuedToken Tokens::issue(Context& context, Token draft) {
  const Time now = context.now();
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

  drop_expired_tokens(context.db(), now);
  save_token(context.db(), draft);

  const std::scoped_lock lock{mutex_};
  std::erase_if(by_id_, [now](const auto& entry) { return entry.second.expires <= now; });
  by_id_.emplace(draft.id, draft);
  ++revision_;
  return {.token = std::move(draft), .secret = std::move(secret)};
}

void Tokens::revoke(Context& context, const std::string& id) {
  std::multimap<std::string, std::string> children;
  {
    const std::scoped_lock lock{mutex_};
    for (const Token& token : std::views::values(by_id_)) children.emplace(token.parent_id, token.id);
  }
  std::vector<std::string> doomed{id};
  while (!doomed.empty()) {
    const std::string next = std::move(doomed.back());
    doomed.pop_back();
    const auto [first, last] = children.equal_range(next);
    for (auto child = first; child != last; ++child) doomed.push_back(child->second);
    drop_token(context.db(), next);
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
  return found != by_id_.end() ? if_live(found->second, now) : std::nullopt;
}

// A wall clock that leaps ahead suspends a token, and only the server's own clock ever deletes one.
std::optional<Token> Tokens::if_live(Token token, Time now) const {
  token.expires = clock_->deadline(token.created, token.expires);
  return now < token.expires ? std::optional{std::move(token)} : std::nullopt;
}

std::vector<Token> Tokens::all(Time now) const {
  std::vector<Token> live;
  const std::scoped_lock lock{mutex_};
  for (const Token& token : std::views::values(by_id_)) {
    if (auto found = if_live(token, now)) live.push_back(*std::move(found));
  }
  std::ranges::stable_sort(live, {}, &Token::created);
  return live;
}

}  // namespace bursar
