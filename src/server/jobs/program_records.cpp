#include "server/jobs/program_records.hpp"

#include <fmt/format.h>

#include <string_view>
#include <utility>

#include "formats/base64.hpp"
#include "store/columns.hpp"

namespace bursar {
namespace {

constexpr std::size_t kEnvironmentsRemembered = 256;

void for_each_column(auto& program, const auto& visit) {
  for_each_field(program, [&](const JobField& field, auto& member) {
    if (!field.column.empty()) visit(field.column, member);
  });
}

std::vector<std::string> program_columns(std::vector<std::string> columns) {
  const Program program;
  for_each_column(program, [&](std::string_view name, const auto& /*member*/) { columns.emplace_back(name); });
  return columns;
}

std::string ranges_text(const std::vector<JobRange>& ranges) {
  boost::json::array list;
  for (const auto [first, last] : ranges) {
    list.push_back(first == last ? boost::json::value(std::to_underlying(first))
                                 : boost::json::array{std::to_underlying(first), std::to_underlying(last)});
  }
  return boost::json::serialize(list);
}

std::vector<JobRange> ranges_from(std::string_view text) {
  std::vector<JobRange> ranges;
  const boost::json::value list = boost::json::parse(text);
  for (const boost::json::value& each : list.as_array()) {
    const auto end = [&](std::size_t which) { return JobId{(each.is_array() ? each.at(which) : each).as_int64()}; };
    ranges.push_back({end(0), end(1)});
  }
  return ranges;
}

}  // namespace

JobId ProgramWriter::save_environment(Database& db, JobId first, const std::string& person,
                                      const std::vector<std::string>& variables) {
  const auto last = last_of_.find(person);
  const auto is_kept = [&](JobId id) {
    return db.scalar<int>("SELECT 1 FROM environments WHERE id = ?", {id}).has_value();
  };
  if (last != last_of_.end() && last->second.variables == variables && is_kept(last->second.id)) return last->second.id;
  db.execute("INSERT INTO environments (id, variables) VALUES (?, ?)", {first, list_text(variables)});
  if (last_of_.size() >= kEnvironmentsRemembered) last_of_.clear();
  last_of_[person] = {.variables = variables, .id = first};
  return first;
}

void ProgramWriter::save(Database& db, JobId first, const std::string& person, const StoredProgram& stored) {
  static const std::string sql =
      insert_statement("programs", program_columns({"id", "script", "script_in_base64", "environment",
                                                    "by_administrator", "after_any", "after_ok"}));
  const Program& program = stored.program;
  const bool in_base64 = !is_text(program.script);
  const std::string script = in_base64 ? to_base64(program.script) : program.script;
  const std::string after = ranges_text(stored.dependencies.after);
  const std::string after_ok = ranges_text(stored.dependencies.after_ok);
  ColumnValues values;
  values.add(first, script, in_base64, save_environment(db, first, person, program.environment),
             stored.by_administrator, after, after_ok);
  for_each_column(program, [&](std::string_view /*name*/, const auto& member) { values.add(member); });
  db.execute(sql, values.all());
}

StoredProgram load_program(Database& db, std::int64_t id) {
  static const std::string sql = fmt::format(
      "SELECT {} FROM programs JOIN environments ON environments.id = environment WHERE programs.id = ?",
      fmt::join(
          program_columns({"script", "script_in_base64", "variables", "by_administrator", "after_any", "after_ok"}),
          ", "));
  StoredProgram stored;
  db.query(sql, {id}, [&](const Row& row) {
    Program& program = stored.program;
    bool in_base64 = false;
    std::string_view after;
    std::string_view after_ok;
    ColumnReader reader{row};
    reader.read(program.script, in_base64, program.environment, stored.by_administrator, after, after_ok);
    for_each_column(program, [&](std::string_view /*name*/, auto& member) { reader.read(member); });
    if (in_base64) program.script = bytes_of_base64(program.script).value_or("");
    stored.dependencies = {.after = ranges_from(after), .after_ok = ranges_from(after_ok)};
  });
  return stored;
}

Dependencies load_dependencies(Database& db, std::int64_t id) {
  Dependencies dependencies;
  db.query("SELECT after_any, after_ok FROM programs WHERE id = ?", {id}, [&](const Row& row) {
    dependencies = {.after = ranges_from(row.text(0)), .after_ok = ranges_from(row.text(1))};
  });
  return dependencies;
}

void save_dependencies(Database& db, std::int64_t id, const Dependencies& dependencies) {
  db.execute("UPDATE programs SET after_any = ?, after_ok = ? WHERE id = ?",
             {ranges_text(dependencies.after), ranges_text(dependencies.after_ok), id});
}

}  // namespace bursar
