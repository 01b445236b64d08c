#include "server/access/records.hpp"

#include <fmt/core.h>

namespace bursar {

std::map<std::string, Token, std::less<>> stored_tokens(Database& db) {
  std::map<std::string, Token, std::less<>> stored;
  db.query("SELECT id, hash, kind, person, name, read_only, created_by, parent_id, created, expires FROM tokens", {},
           [&](const Row& row) {
             Token token;
             std::string kind;
             row.read(token.id, token.hash, kind, token.person, token.name, token.read_only, token.created_by,
                      token.parent_id, token.created, token.expires);
             const std::optional<TokenKind> known = enum_named<TokenKind>(kind);
             if (!known) throw StoreError{fmt::format("a token has the unknown kind \"{}\"", kind)};
             token.kind = *known;
             stored.emplace(token.id, token);
           });
  return stored;
}

void save_token(Database& db, const Token& token) {
  db.execute(
      "INSERT INTO tokens (id, hash, kind, person, name, read_only, created_by, parent_id, created, expires) "
      "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
      {token.id, token.hash, name_of(token.kind), token.person, token.name, token.read_only, token.created_by,
       token.parent_id, token.created, token.expires});
}

void drop_token(Database& db, std::string_view id) { db.execute("DELETE FROM tokens WHERE id = ?", {id}); }

void drop_expired_tokens(Database& db, Time now) { db.execute("DELETE FROM tokens WHERE expires <= ?", {now}); }

}  // namespace bursar
