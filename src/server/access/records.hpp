#pragma once

#include <map>
#include <string>
#include <string_view>

#include "server/access/tokens.hpp"
#include "store/database.hpp"

namespace bursar {

std::map<std::string, Token, std::less<>> stored_tokens(Database& db);  // By id.
void save_token(Database& db, const Token& token);
void drop_token(Database& db, std::string_view id);
void drop_expired_tokens(Database& db, Time now);

}  // namespace bursar
