#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <utility>

#include "store/open.hpp"

namespace bursar {

// A state folder remembers which store it serves. Any other in its place would forget the running jobs and the budgets,
// and let everyone in, so it is refused with InputError unless `bursar restore` made it or a new one was asked for.
class StoreBinding {
 public:
  StoreBinding(const std::filesystem::path& state, StoreAddress address, bool wants_new)
      : file_{file_in(state)}, address_{std::move(address)}, wants_new_{wants_new} {}

  // For a folder that was used with a store whose id it does not have.
  static void expect_any_store(const std::filesystem::path& state);

  [[nodiscard]] const StoreAddress& address() const { return address_; }

  [[nodiscard]] StoreAccess access() const;  // To open it with.
  void check(Database& db) const;
  void bind(Database& db);  // For the leader. It also migrates the store.

 private:
  struct Bound {
    std::string id;
    std::string place;
  };

  static std::filesystem::path file_in(const std::filesystem::path& state) { return state / "store-id"; }
  [[nodiscard]] std::optional<Bound> bound() const;
  [[noreturn]] void refuse(const Bound& bound, std::string_view finding) const;

  std::filesystem::path file_;
  StoreAddress address_;
  bool wants_new_;
};

}  // namespace bursar
