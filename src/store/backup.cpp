#include "store/backup.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <functional>
#include <string>
#include <thread>
#include <vector>

#include "formats/input_error.hpp"
#include "os/error.hpp"
#include "os/fd.hpp"
#include "store/facts.hpp"
#include "store/migrations.hpp"

namespace bursar {
namespace {

// Jobs submitted after a backup leave logs and checkpoints under their ids, so a restored store must not reuse those.
// One more is skipped for each second of the backup's age, so that a second restore also passes the first one's ids.
constexpr std::int64_t kIdsSkipped = 100'000;
constexpr std::string_view kBackedUpFact = "backed_up_at";

using Amend = std::function<void(Database&)>;

void mark_as_restored(Database& store, BackupAge age) {
  const std::int64_t now = std::time(nullptr);
  const std::int64_t seconds = std::max<std::int64_t>(0, now - integer_fact(store, kBackedUpFact).value_or(now));
  drop_fact(store, kBackedUpFact);
  if (age == BackupAge::latest) return;
  save_fact(store, kFirstJobIdFact, next_job_id(store) + seconds);
  save_fact(store, kRestoredFact, 1);
  drop_all_tokens(store);
}

struct TableLayout {
  std::string name;
  std::vector<std::string> columns;
  std::vector<std::string> types;

  [[nodiscard]] SqlValue value(const Row& row, int column) const {
    if (row.is_null(column)) return std::nullopt;
    if (types[column] == "TEXT") return row.text(column);
    return types[column] == "DOUBLE PRECISION" ? SqlValue{row.real(column)} : SqlValue{row.integer(column)};
  }
};

// From this build's own migrations, so that no name in a file ever reaches a statement.
std::vector<TableLayout> tables_of_format(int format) {
  const auto model = open_sqlite(":memory:", StoreAccess::write);
  migrate(*model, format);
  std::vector<TableLayout> tables;
  model->query(
      "SELECT tables.name, columns.name, columns.type FROM sqlite_master AS tables "
      "JOIN pragma_table_info(tables.name) AS columns WHERE tables.type = 'table' ORDER BY tables.name, columns.cid",
      {}, [&](const Row& row) {
        if (tables.empty() || tables.back().name != row.text(0)) tables.push_back({.name = row.get<std::string>(0)});
        tables.back().columns.emplace_back(row.text(1));
        tables.back().types.emplace_back(row.text(2));
      });
  return tables;
}

// libpq holds the whole of a result in memory, so a table is fetched in parts.
void scan_postgres(Database& db, const std::string& table, const std::string& select, const RowVisitor& visit) {
  db.query(fmt::format("DECLARE rows_of_{} NO SCROLL CURSOR FOR {}", table, select), {}, {});
  for (bool more = true; std::exchange(more, false);) {
    db.query(fmt::format("FETCH 5000 FROM rows_of_{}", table), {}, [&](const Row& row) {
      more = true;
      visit(row);
    });
  }
}

// Leaves the copy uncommitted.
void copy_store(Database& from, bool from_postgres, Database& to) {
  const int format = stored_format(from);
  define_tables(to, 0, format);
  for (const TableLayout& table : tables_of_format(format)) {
    const std::string columns = fmt::to_string(fmt::join(table.columns, ", "));
    const std::string select = fmt::format("SELECT {} FROM {}", columns, table.name);
    const std::string insert = fmt::format("INSERT INTO {} ({}) VALUES ({})", table.name, columns,
                                           fmt::join(std::vector<char>(table.columns.size(), '?'), ", "));
    std::vector<SqlValue> values;
    const auto copy_row = [&](const Row& row) {
      values.clear();
      for (int column = 0; column < std::ssize(table.columns); ++column) values.push_back(table.value(row, column));
      to.execute(insert, values);
    };
    if (from_postgres) {
      scan_postgres(from, table.name, select, copy_row);
    } else {
      from.query(select, {}, copy_row);
    }
  }
}

void remove_with_log(const std::filesystem::path& file) {
  for (const char* suffix : {"", "-wal", "-shm"}) std::filesystem::remove(file.string() + suffix);
}

// With no journal: a copy that fails is thrown away.
void copy_to_file(Database& from, bool from_postgres, const std::filesystem::path& file, const Amend& amend) {
  remove_with_log(file);
  try {
    const auto copy = open_sqlite(file, StoreAccess::create);
    copy->query("PRAGMA journal_mode = OFF", {}, {});
    copy_store(from, from_postgres, *copy);
    amend(*copy);
    copy->commit();
  } catch (...) {
    remove_with_log(file);
    throw;
  }
}

[[noreturn]] void refuse_to_replace(const StoreAddress& address) {
  throw InputError{fmt::format("{} holds a store, and a restore replaces none: move it away, or choose another place",
                               address.describe())};
}

// A server that has lost its store may take a moment to let go of the lock.
bool lead_soon(Database& db) {
  for (int tries = 0; tries < 20; ++tries) {
    if (db.try_lead()) return true;
    std::this_thread::sleep_for(std::chrono::milliseconds{50});
  }
  return false;
}

void restore_to_postgres(Database& backup, const StoreAddress& address, const Amend& amend) {
  const auto store = open_database(address, StoreAccess::create);
  if (!lead_soon(*store) || stored_format(*store) != 0) refuse_to_replace(address);
  copy_store(backup, false, *store);
  amend(*store);
  store->commit();
}

void restore_to_file(Database& backup, const StoreAddress& address, const Amend& amend) {
  if (std::filesystem::exists(address.file) && !std::filesystem::is_empty(address.file)) refuse_to_replace(address);
  const std::filesystem::path draft = address.file.string() + ".draft";
  copy_to_file(backup, false, draft, amend);
  remove_with_log(address.file);  // The log of the store that was lost would be played into this one.
  publish_file(draft, address.file);
}

}  // namespace

void write_backup(Database& store, const StoreAddress& address, const std::filesystem::path& file) {
  copy_to_file(store, address.is_postgres(), file, [](Database& copy) {
    save_fact(copy, kFirstJobIdFact, next_job_id(copy) + kIdsSkipped);
    save_fact(copy, kBackedUpFact, std::time(nullptr));
  });
}

void restore_backup(const std::filesystem::path& file, const StoreAddress& address, BackupAge age, const Amend& vet) {
  const auto backup = open_existing_store({.file = file});
  const Amend amend = [&](Database& store) {
    mark_as_restored(store, age);
    if (vet) vet(store);
  };
  backup->snapshot([&] { (address.is_postgres() ? restore_to_postgres : restore_to_file)(*backup, address, amend); });
}

void drop_all_tokens(Database& db) { db.execute("DELETE FROM tokens", {}); }

std::unique_ptr<Database> open_existing_store(const StoreAddress& address) {
  try {
    auto db = open_database(address, StoreAccess::inspect);
    if (stored_format(*db) > 0) return db;
  } catch (const StoreError& error) {
    throw InputError{fmt::format("cannot read the store ({}): check where it is, and who may read it", error.what())};
  }
  throw InputError{fmt::format("{} holds no store of bursar's: check where it is", address.describe())};
}

void publish_file(const std::filesystem::path& draft, const std::filesystem::path& file) {
  const auto sync = [](const std::filesystem::path& path) {
    or_throw(::fsync(open_file(path, O_RDONLY).get()), path.native());
  };
  sync(draft);
  std::filesystem::rename(draft, file);
  sync(std::filesystem::absolute(file).parent_path());
}

}  // namespace bursar
