#include <fcntl.h>
#include <fmt/core.h>
#include <sqlite3.h>
#include <sys/file.h>

#include <map>
#include <memory>
#include <string>
#include <system_error>
#include <variant>

#include "os/error.hpp"
#include "os/fd.hpp"
#include "store/open.hpp"

namespace bursar {
namespace {

using SqliteConnection = std::unique_ptr<sqlite3, decltype(&sqlite3_close_v2)>;

struct FinalizeStatement {
  void operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }
};
using SqliteStatement = std::unique_ptr<sqlite3_stmt, FinalizeStatement>;

class SqliteRow final : public Row {
 public:
  explicit SqliteRow(sqlite3_stmt* statement) : statement_{statement} {}

  [[nodiscard]] bool is_null(int column) const override {
    return sqlite3_column_type(statement_, column) == SQLITE_NULL;
  }
  [[nodiscard]] std::int64_t integer(int column) const override { return sqlite3_column_int64(statement_, column); }
  [[nodiscard]] double real(int column) const override { return sqlite3_column_double(statement_, column); }
  [[nodiscard]] std::string_view text(int column) const override {
    const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement_, column));
    return {bytes, static_cast<std::size_t>(sqlite3_column_bytes(statement_, column))};
  }

 private:
  sqlite3_stmt* statement_;
};

struct SqliteBinder {
  sqlite3_stmt* statement;
  int place;

  int operator()(std::monostate /*null*/) const { return sqlite3_bind_null(statement, place); }
  int operator()(std::int64_t value) const { return sqlite3_bind_int64(statement, place, value); }
  int operator()(double value) const { return sqlite3_bind_double(statement, place, value); }
  int operator()(std::string_view value) const {
    // A null pointer would bind NULL.
    return sqlite3_bind_text64(statement, place, value.empty() ? "" : value.data(), value.size(), SQLITE_STATIC,
                               SQLITE_UTF8);
  }
};

// The store holds people's environments, so no one else may read it. SQLite gives its log the same mode.
Fd open_private_file(const std::filesystem::path& file) {
  try {
    return open_file(file, O_RDWR | O_CREAT, 0600);
  } catch (const std::system_error& error) {
    throw StoreError{error.what()};
  }
}

class Sqlite final : public Database {
 public:
  Sqlite(std::filesystem::path file, StoreAccess access) : file_{std::move(file)} {
    if (access == StoreAccess::create && !std::filesystem::exists(file_)) open_private_file(file_);
    sqlite3* opened = nullptr;
    const int code = sqlite3_open_v2(file_.c_str(), &opened, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, nullptr);
    connection_.reset(opened);
    check(code);
    sqlite3_busy_timeout(opened, 5000);
    // The kernel caches the file too, so a larger cache of our own would save only system calls.
    script("PRAGMA cache_size = -512");
    // Most commits change one row in each of a few pages, and write those whole. A store that exists keeps its size.
    if (access == StoreAccess::create) script("PRAGMA page_size = 2048");
    // FULL syncs the log at each commit, so that what was acknowledged also survives a power cut.
    script(only_reads(access) ? "PRAGMA query_only = ON"
                              : "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON; "
                                "PRAGMA journal_size_limit = 67108864");
  }

  bool has_table(std::string_view name) override {
    return scalar<int>("SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = ?", {name}).has_value();
  }

  bool try_lead() override {
    if (!lock_) lock_ = open_private_file(file_.string() + ".lock");
    return flock(lock_.get(), LOCK_EX | LOCK_NB) == 0;
  }

  void check_alive() override {
    // SQLite would go on writing to a file that has been deleted.
    int moved = 0;
    sqlite3_file_control(connection_.get(), "main", SQLITE_FCNTL_HAS_MOVED, &moved);
    if (moved != 0) throw StoreError{fmt::format("{} has been moved or deleted", file_.string())};
  }

 private:
  std::int64_t run(std::string_view sql, std::span<const SqlValue> parameters, const RowVisitor& visit) override {
    auto kept = statements_.find(sql);
    if (kept == statements_.end()) kept = statements_.emplace(sql, nullptr).first;
    // Taken out while in use, since a visitor may run the same statement. One that throws is not put back.
    SqliteStatement statement = kept->second ? std::move(kept->second) : prepare(sql);

    if (std::cmp_not_equal(sqlite3_bind_parameter_count(statement.get()), parameters.size())) {
      throw std::logic_error{fmt::format("{} parameters do not suit: {}", parameters.size(), sql)};
    }
    for (int place = 1; const SqlValue& parameter : parameters) {
      check(std::visit(SqliteBinder{.statement = statement.get(), .place = place++}, parameter.content()));
    }
    int code = SQLITE_OK;
    while ((code = sqlite3_step(statement.get())) == SQLITE_ROW) {
      if (visit) visit(SqliteRow{statement.get()});
    }
    if (code != SQLITE_DONE) check(code);
    sqlite3_reset(statement.get());
    kept->second = std::move(statement);
    return sqlite3_changes64(connection_.get());
  }

  void run_script(std::string_view text) override {
    if (text == "COMMIT") {  // It is worth keeping prepared.
      run(text, {}, {});
      return;
    }
    // Only under this spelling does SQLite keep rows in the key's own order, with no second index.
    static constexpr std::string_view kPortable = "BIGINT PRIMARY KEY";
    std::string native{text};
    for (std::size_t at = 0; (at = native.find(kPortable, at)) != std::string::npos;) {
      native.replace(at, kPortable.size(), "INTEGER PRIMARY KEY");
    }
    script(native.c_str());
  }

  void begin_writing() override {
    check_alive();
    run("BEGIN IMMEDIATE", {}, {});
  }
  void begin_reading() override { script("BEGIN"); }

  void script(const char* text) { check(sqlite3_exec(connection_.get(), text, nullptr, nullptr, nullptr)); }

  SqliteStatement prepare(std::string_view sql) {
    sqlite3_stmt* prepared = nullptr;
    check(sqlite3_prepare_v3(connection_.get(), sql.data(), static_cast<int>(sql.size()), SQLITE_PREPARE_PERSISTENT,
                             &prepared, nullptr));
    return SqliteStatement{prepared};
  }

  void check(int code) const {
    if (code == SQLITE_OK) return;
    const std::string message = fmt::format("{}: {}", file_.string(), sqlite3_errmsg(connection_.get()));
    const int cause = code == SQLITE_IOERR || code == SQLITE_CANTOPEN ? sqlite3_system_errno(connection_.get()) : 0;
    throw StoreError{cause == 0 ? message : errno_text(message, cause)};
  }

  std::filesystem::path file_;
  Fd lock_;
  SqliteConnection connection_{nullptr, sqlite3_close_v2};
  std::map<std::string, SqliteStatement, std::less<>> statements_;
};

}  // namespace

std::unique_ptr<Database> open_sqlite(const std::filesystem::path& file, StoreAccess access) {
  // To count its memory, SQLite would take a global lock for each allocation.
  [[maybe_unused]] static const int configured = sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
  return std::make_unique<Sqlite>(file, access);
}

}  // namespace bursar
