#pragma once

#include <sys/types.h>

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "os/user.hpp"

namespace bursar {

// Whether this could be someone's name: printable, without spaces, and not absurdly long.
bool is_person_name(std::string_view name);

// This machine's Unix accounts, remembered for a little while because a directory service can be slow to answer.
class Accounts {
 public:
  std::string name_of(uid_t uid);  // The number itself, for a uid with no account.
  std::optional<UnixUser> named(const std::string& person);

  bool is_closed(const std::string& person);  // Locked or expired.

  // Root and the server's user can read the store and stop the server, so nothing could be kept from them.
  bool runs_the_server(const std::string& person);

 private:
  void forget_if_old();

  std::map<uid_t, std::string> names_;
  std::map<std::string, std::optional<UnixUser>> users_;
  std::map<std::string, bool> closed_;
  std::chrono::steady_clock::time_point fresh_until_;
};

}  // namespace bursar
