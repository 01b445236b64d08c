#include "server/access/accounts.hpp"

#include <unistd.h>

#include <algorithm>

#include "formats/text.hpp"

namespace bursar {

bool is_person_name(std::string_view name) {
  constexpr std::size_t kLongestName = 256;
  const auto is_visible = [](unsigned char byte) { return byte > ' ' && byte != '\x7f'; };
  return !name.empty() && name.size() <= kLongestName && std::ranges::all_of(name, is_visible) && is_valid_utf8(name);
}

std::string Accounts::name_of(uid_t uid) {
  forget_if_old();
  const auto [entry, unknown] = names_.try_emplace(uid);
  if (unknown) {
    const auto user = user_with_uid(uid);
    entry->second = user ? user->name : std::to_string(uid);
  }
  return entry->second;
}

std::optional<UnixUser> Accounts::named(const std::string& person) {
  forget_if_old();
  const auto [entry, unknown] = users_.try_emplace(person);
  if (unknown) entry->second = user_named(person);
  return entry->second;
}

bool Accounts::is_closed(const std::string& person) {
  if (person.empty()) return false;
  const std::optional<UnixUser> user = named(person);
  const auto [entry, unknown] = closed_.try_emplace(person);
  if (unknown) entry->second = user && is_locked_or_expired(*user);
  return entry->second;
}

bool Accounts::runs_the_server(const std::string& person) {
  return person == name_of(0) || person == name_of(::geteuid());
}

void Accounts::forget_if_old() {
  const auto now = std::chrono::steady_clock::now();
  if (now < fresh_until_) return;
  names_.clear();
  users_.clear();
  closed_.clear();
  fresh_until_ = now + std::chrono::seconds{2};
}

}  // namespace bursar
