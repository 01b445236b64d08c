#include "store/binding.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <fstream>
#include <random>

#include "formats/input_error.hpp"
#include "os/fd.hpp"
#include "store/backup.hpp"
#include "store/facts.hpp"
#include "store/migrations.hpp"

namespace bursar {
namespace {

std::string new_store_id() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}", random(), random());
}

}  // namespace

void StoreBinding::expect_any_store(const std::filesystem::path& state) {
  open_file(file_in(state), O_WRONLY | O_CREAT);
}

std::optional<StoreBinding::Bound> StoreBinding::bound() const {
  if (!std::filesystem::exists(file_)) return std::nullopt;
  Bound bound;
  std::ifstream lines{file_};
  std::getline(lines, bound.id);
  std::getline(lines, bound.place);
  return bound;
}

// SQLite would delete the log of a file that is empty, and with it what might still be saved.
StoreAccess StoreBinding::access() const {
  const std::optional<Bound> known = bound();
  if (!known || wants_new_) return StoreAccess::create;
  if (!address_.is_postgres()) {
    if (!std::filesystem::exists(address_.file)) refuse(*known, "is missing");
    if (std::filesystem::is_empty(address_.file)) refuse(*known, "is empty");
  }
  return StoreAccess::write;
}

void StoreBinding::check(Database& db) const {
  const bool empty = stored_format(db) == 0;
  if (wants_new_ && !empty) {
    throw InputError{fmt::format("{} holds a store: leave out --new-store, or move it away", address_.describe())};
  }
  const std::optional<Bound> known = bound();
  if (!known || wants_new_) return;
  if (empty) refuse(*known, "is empty");
  // One with no id is of format 1, put back to undo an upgrade.
  if (!known->id.empty() && fact(db, kStoreIdFact).value_or(known->id) != known->id && !fact(db, kRestoredFact)) {
    refuse(*known, "is another store");
  }
}

void StoreBinding::bind(Database& db) {
  if (std::exchange(wants_new_, false)) std::filesystem::remove(file_);
  migrate(db);
  const std::optional<std::string> stored = fact(db, kStoreIdFact);
  const std::string id = stored.value_or(new_store_id());
  if (!stored) {
    // Emptied first, so that a crash here leaves a folder that takes the store again.
    if (bound()) std::filesystem::resize_file(file_, 0);
    save_fact(db, kStoreIdFact, id);
    db.commit();
  }
  const std::optional<Bound> known = bound();
  if (known && known->id == id && known->place == address_.describe()) return;
  const std::filesystem::path draft = file_.string() + ".draft";
  write_all(open_file(draft, O_WRONLY | O_CREAT | O_TRUNC).get(), fmt::format("{}\n{}\n", id, address_.describe()));
  publish_file(draft, file_);
}

void StoreBinding::refuse(const Bound& bound, std::string_view finding) const {
  const bool elsewhere = !bound.place.empty() && bound.place != address_.describe();
  throw InputError{
      fmt::format("{} {}, and {} has been used with a store{}: put that back, restore a backup, or give it "
                  "up with --new-store",
                  address_.describe(), finding, file_.parent_path().string(), elsewhere ? " in " + bound.place : "")};
}

}  // namespace bursar
