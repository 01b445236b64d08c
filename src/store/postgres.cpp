#include <fmt/format.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cctype>
#include <charconv>
#include <chrono>
#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "formats/text.hpp"
#include "store/libpq.hpp"
#include "store/open.hpp"

namespace bursar {
namespace {

constexpr std::chrono::milliseconds kLongestSilence = std::chrono::seconds{20};

using PostgresResult = std::unique_ptr<PGresult, void (*)(PGresult*)>;

template <typename Number>
Number number_in(std::string_view text) {
  Number number{};
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

class PostgresRow final : public Row {
 public:
  PostgresRow(const PGresult* result, int row) : result_{result}, row_{row} {}

  [[nodiscard]] bool is_null(int column) const override { return PQgetisnull(result_, row_, column) != 0; }
  [[nodiscard]] std::int64_t integer(int column) const override {
    return text(column) == "t" ? 1 : number_in<std::int64_t>(text(column));
  }
  [[nodiscard]] double real(int column) const override { return number_in<double>(text(column)); }
  [[nodiscard]] std::string_view text(int column) const override {
    return {PQgetvalue(result_, row_, column), static_cast<std::size_t>(PQgetlength(result_, row_, column))};
  }

 private:
  const PGresult* result_;
  int row_;
};

// ? and ?2 become $1 and $2.
std::string with_numbered_parameters(std::string_view sql) {
  std::string result;
  int next = 1;
  bool quoted = false;
  for (std::size_t at = 0; at < sql.size(); ++at) {
    quoted = quoted != (sql[at] == '\'');
    const bool parameter = sql[at] == '?' && !quoted;
    result += parameter ? '$' : sql[at];
    if (parameter && (at + 1 == sql.size() || std::isdigit(sql[at + 1]) == 0)) result += std::to_string(next++);
  }
  return result;
}

struct PostgresText {
  std::string operator()(std::monostate /*null*/) const { return {}; }
  // PostgreSQL would fail the whole batch for one stray byte in anyone's text.
  std::string operator()(std::string_view text) const { return valid_utf8(text); }
  std::string operator()(const auto& value) const { return fmt::to_string(value); }
};

class Postgres final : public Database {
 public:
  Postgres(const std::string& url, StoreAccess access) : may_write_{!only_reads(access)} {
    // The URL's own options win over those before it. With these, a dead network is noticed in seconds.
    // A hot standby would give the leader's lock too, so of the URL's hosts only one that takes writes will do.
    const std::array<const char*, 9> keys{"connect_timeout",  "keepalives_idle",      "keepalives_interval",
                                          "tcp_user_timeout", "application_name",     "client_encoding",
                                          "dbname",           "target_session_attrs", nullptr};
    const char* target = access == StoreAccess::inspect ? "" : "read-write";
    const std::array<const char*, 9> values{"3", "2", "1", "4000", "bursar", "UTF8", url.c_str(), target, nullptr};
    connection_.reset(PQconnectdbParams(keys.data(), values.data(), /*expand_dbname=*/1));
    if (PQstatus(connection_.get()) != CONNECTION_OK || PQsetnonblocking(connection_.get(), 1) != 0) fail();
    PQsetNoticeProcessor(connection_.get(), +[](void* /*unused*/, const char* /*notice*/) {}, nullptr);
    script(may_write_ ? "SET synchronous_commit = on" : "SET default_transaction_read_only = on");
  }

  bool has_table(std::string_view name) override {
    return scalar<bool>("SELECT to_regclass(?) IS NOT NULL", {name}).value_or(false);
  }

  // The lock belongs to the session that writes, so a leader that has lost one has lost the other.
  bool try_lead() override {
    script(fmt::format("SET idle_session_timeout = {0}; SET idle_in_transaction_session_timeout = {0}",
                       kLeaderSilence.count()));
    return scalar<bool>("SELECT pg_try_advisory_lock(hashtext('bursar'), hashtext(current_schema()))").value_or(false);
  }

  void check_alive() override {
    const bool read_only = scalar<bool>("SELECT current_setting('transaction_read_only')::boolean").value_or(true);
    if (may_write_ && read_only) throw StoreError{"PostgreSQL has become read-only"};
  }

 private:
  std::int64_t run(std::string_view sql, std::span<const SqlValue> parameters, const RowVisitor& visit) override {
    std::vector<std::string> texts;
    std::vector<const char*> values;
    texts.reserve(parameters.size());
    for (const SqlValue& parameter : parameters) {
      texts.push_back(std::visit(PostgresText{}, parameter.content()));
      values.push_back(std::holds_alternative<std::monostate>(parameter.content()) ? nullptr : texts.back().c_str());
    }
    const PostgresResult result = answer_to(PQsendQueryPrepared(
        connection_.get(), prepared(sql).c_str(), static_cast<int>(values.size()), values.data(), nullptr, nullptr, 0));
    for (int row = 0; visit && row < PQntuples(result.get()); ++row) visit(PostgresRow{result.get(), row});
    return number_in<std::int64_t>(PQcmdTuples(result.get()));
  }

  void run_script(std::string_view text) override {
    const bool is_migration = text != "COMMIT" && text != "ROLLBACK";
    const PostgresResult result = answer_to(PQsendQuery(connection_.get(), std::string{text}.c_str()), is_migration);
    // After an error that someone caught, PostgreSQL answers COMMIT by rolling back.
    if (text == "COMMIT" && text != PQcmdStatus(result.get())) throw StoreError{"PostgreSQL rolled the commit back"};
  }

  void begin_writing() override { script("BEGIN"); }
  void begin_reading() override { script("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"); }

  PostgresResult script(const std::string& text) { return answer_to(PQsendQuery(connection_.get(), text.c_str())); }

  const std::string& prepared(std::string_view sql) {
    if (const auto kept = names_.find(sql); kept != names_.end()) return kept->second;
    std::string name = fmt::format("statement{}", names_.size());
    answer_to(PQsendPrepare(connection_.get(), name.c_str(), with_numbered_parameters(sql).c_str(), 0, nullptr));
    return names_.emplace(sql, std::move(name)).first->second;
  }

  // libpq's own waiting has no limit, and a database that hangs still answers keepalives.
  PostgresResult answer_to(int sent, bool may_take_long = false) const {
    PostgresResult last{nullptr, PQclear};
    while (sent != 0) {
      wait_for_result(may_write_ && !may_take_long ? static_cast<int>(kLongestSilence.count()) : -1);
      PGresult* next = PQgetResult(connection_.get());
      if (next == nullptr) break;
      last.reset(next);
    }
    const ExecStatusType status = PQresultStatus(last.get());
    if (status != PGRES_COMMAND_OK && status != PGRES_TUPLES_OK) fail();
    return last;
  }

  void wait_for_result(int milliseconds) const {
    PGconn* connection = connection_.get();
    for (int unsent = PQflush(connection); unsent == 1 || PQisBusy(connection) != 0; unsent = PQflush(connection)) {
      pollfd socket{.fd = PQsocket(connection), .events = static_cast<short>(unsent == 1 ? POLLIN | POLLOUT : POLLIN)};
      if (::poll(&socket, 1, milliseconds) == 0) {
        ::shutdown(socket.fd, SHUT_RDWR);
        throw StoreError{"PostgreSQL has stopped answering"};
      }
      if (PQconsumeInput(connection) == 0) fail();
    }
  }

  [[noreturn]] void fail() const {
    const std::string_view message = PQerrorMessage(connection_.get());
    throw StoreError{fmt::format("PostgreSQL: {}", message.substr(0, message.find('\n')))};
  }

  bool may_write_;
  std::unique_ptr<PGconn, void (*)(PGconn*)> connection_{nullptr, PQfinish};
  std::map<std::string, std::string, std::less<>> names_;
};

}  // namespace

std::unique_ptr<Database> open_postgres(const std::string& url, StoreAccess access) {
  return std::make_unique<Postgres>(url, access);
}

}  // namespace bursar
