#include "formats/history/trace_columns.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "formats/text.hpp"

namespace bursar::history {
namespace {

constexpr std::size_t kTraceBytesSearched = std::size_t{1} << 16U;

struct KnownField {
  std::string_view name;
  std::string_view usual_titles;
};

constexpr auto kTraceFields = std::to_array<KnownField>({
    {"job", "job_id id job_name name"},
    {"user", "user_id username user_name person owner"},
    {"budget", "account vc project team group tenant organization"},
    {"submit", "submit_time submitted submitted_time submission_time submitted_at creation_time arrival_time"},
    {"start", "start_time started started_at scheduled_time"},
    {"end", "end_time ended ended_at finish_time deletion_time"},
    {"wait", "recorded_wait wait_time queue_time"},
    {"duration", "runtime run_time elapsed"},
    {"time_limit", "wall_limit"},
    {"gpus", "gpu_num num_gpus num_gpu gpu_count ngpus gpu"},
    {"gpus_per_node", ""},
    {"nodes", "node_num num_nodes node_count nnodes"},
    {"gpu_type", "gpu_model"},
    {"cluster", ""},
    {"partition", "qos"},
});

using Mapping = std::array<std::string, kTraceFields.size()>;

Mapping read_mapping(const std::vector<std::string>& pairs) {
  std::vector<std::string> names;
  names.reserve(kTraceFields.size());
  for (const KnownField& field : kTraceFields) names.emplace_back(field.name);
  Mapping mapping;
  for (const std::string_view pair : pairs) {
    const std::size_t equals = pair.find('=');
    const auto name = std::ranges::find(names, lowercase(trimmed(pair.substr(0, equals))));
    if (equals == std::string_view::npos || name == names.end() || trimmed(pair.substr(equals + 1)).empty()) {
      throw InputError{
          fmt::format("--map: {} is not FIELD=COLUMN; the fields are {}", in_quotes(pair), fmt::join(names, ", "))};
    }
    mapping.at(static_cast<std::size_t>(name - names.begin())) = trimmed(pair.substr(equals + 1));
  }
  return mapping;
}

// With a header of the names given, if the file has none.
std::string trace_beginning(TextSource& source, const std::vector<std::string>& fields) {
  const std::string_view text = source.peek(kTraceBytesSearched);
  if (fields.empty()) return std::string{text};
  const std::string_view first = text.substr(0, text.find('\n'));
  const char separator =
      std::ranges::max(std::string_view{",;\t|"}, {}, [&](char each) { return std::ranges::count(first, each); });
  return fmt::format("{}\n{}", fmt::join(fields, std::string{separator}), text);
}

// A trace has columns of its own, which must not be taken for misspellings of the fields that it lacks. So those
// fields go unnamed, and only their other names are looked for.
std::vector<CsvColumn> columns_for(const Mapping& mapping, std::vector<std::string>& other_names) {
  std::vector<CsvColumn> columns;
  other_names.reserve(mapping.size());
  for (std::size_t index = 0; index < mapping.size(); ++index) {
    const KnownField& field = kTraceFields.at(index);
    const std::string& usual = other_names.emplace_back(fmt::format("{} {}", field.name, field.usual_titles));
    if (mapping.at(index).empty()) {
      columns.push_back({.name = "", .need = Need::optional, .other_names = usual});
    } else {
      columns.push_back({.name = mapping.at(index), .need = Need::required, .other_names = ""});
    }
  }
  return columns;
}

// A column that the mapping names is not also another field's by its usual name.
void prefer_mapping(const Mapping& mapping, CsvHeader& header) {
  for (std::size_t mapped = 0; mapped < mapping.size(); ++mapped) {
    for (std::size_t other = 0; other < mapping.size() && !mapping.at(mapped).empty(); ++other) {
      auto& place = header.places[other];
      if (mapping.at(other).empty() && place && place->cell == header.places[mapped]->cell) place.reset();
    }
  }
}

void refuse_missing_fields(const CsvHeader& header, const std::string& file) {
  const auto has = [&](TraceField field) { return header.places[static_cast<std::size_t>(field)].has_value(); };
  std::string_view missing;
  if (!has(TraceField::gpus) && !has(TraceField::gpus_per_node)) missing = "gpus";
  if (!has(TraceField::duration) && !(has(TraceField::end) && (has(TraceField::start) || has(TraceField::wait)))) {
    missing = has(TraceField::end) ? "start" : "duration";
  }
  if (missing.empty()) return;
  throw InputError{fmt::format("{}:{}: no column is known as {}; add --map {}=COLUMN, naming one of: {}", file,
                               std::max<std::size_t>(header.line, 1), missing, missing,
                               terminal_safe(fmt::to_string(fmt::join(header.titles, ", "))))};
}

}  // namespace

CsvHeader find_trace_columns(TextSource& source, const TraceOptions& options) {
  const Mapping mapping = read_mapping(options.mapping);
  std::vector<std::string> other_names;
  std::vector<CsvColumn> columns = columns_for(mapping, other_names);

  // The header is found by a column that it must have.
  CsvColumn& submit = columns[static_cast<std::size_t>(TraceField::submit)];
  const bool guessed = std::ranges::all_of(mapping, &std::string::empty);
  if (guessed) submit = {.name = "submit", .need = Need::required, .other_names = submit.other_names};
  CsvHeader header;
  try {
    header = find_csv_header(trace_beginning(source, options.fields), source.name(), columns);
  } catch (const InputError& error) {
    const std::string_view message = error.what();
    if (!message.contains("; add it") && !message.contains("; start it")) throw;
    throw InputError{
        fmt::format("{}; name its columns with --map submit=COLUMN,gpus=COLUMN,..., and with --fields if it "
                    "has no header",
                    message.substr(0, message.rfind(';')))};
  }
  if (!options.fields.empty()) header.line = 0;
  prefer_mapping(mapping, header);
  refuse_missing_fields(header, source.name());
  return header;
}

std::string describe_trace_columns(const CsvHeader& header) {
  std::vector<std::string> pairs;
  for (std::size_t index = 0; index < kTraceFields.size(); ++index) {
    const auto& place = header.places[index];
    if (place) pairs.push_back(fmt::format("{}={}", kTraceFields.at(index).name, header.titles[place->cell]));
  }
  return terminal_safe(fmt::to_string(fmt::join(pairs, ", ")));
}

}  // namespace bursar::history
