// Any table with a row for each job.

#include <fmt/core.h>

#include <algorithm>
#include <span>
#include <string>
#include <utility>

#include "formats/csv_rows.hpp"
#include "formats/durations.hpp"
#include "formats/history/readers.hpp"
#include "formats/history/trace_columns.hpp"
#include "formats/text.hpp"

namespace bursar::history {
namespace {

constexpr std::int64_t kLargestTraceCount = 100'000'000;

// As 3,600 and 10:00 do. Leaving such rows out would keep only the small jobs, or only the large.
bool reads_two_ways(const InputError& error) { return std::string_view{error.what()}.contains("' could "); }

class TraceRows {
 public:
  TraceRows(const CsvRows& rows, const CsvHeader& header, std::string_view time_unit, Timestamps& timestamps)
      : rows_{rows}, header_{header}, time_unit_{time_unit}, timestamps_{timestamps} {}

  void add_row_to(History& history) {
    Record record{.id = std::string{cell(TraceField::job)},
                  .user = cell(TraceField::user),
                  .account = cell(TraceField::budget),
                  .cluster = cell(TraceField::cluster),
                  .gpu_type = cell(TraceField::gpu_type),
                  .queues = {cell(TraceField::partition)}};
    LeftOut fault = LeftOut::no_time;
    try {
      read_times(record);
      if (has(TraceField::start) && record.submit && !record.start && record.elapsed.value_or(0) == 0) {
        history.leave_out(LeftOut::never_ran, rows_.line());
        return;
      }
      fault = LeftOut::no_size;
      read_size(record);
    } catch (const Ambiguity& ambiguity) {
      rows_.refuse(ambiguity.what());
    } catch (const InputError& error) {
      if (reads_two_ways(error)) rows_.refuse(error.what());
      record.elapsed = length_if_readable(TraceField::duration);
      read_if_possible([&] { read_size(record); });
      history.leave_out(fault, rows_.line(), error.what(), record);
      return;
    }
    history.add(record, rows_.line());
  }

  void refuse_day_numbers() const {
    if (!all_like_day_numbers_ || !has_fractions_) return;
    throw InputError{
        fmt::format("{}: its times look like a spreadsheet's day numbers; format them as dates, or add "
                    "--time-unit d",
                    rows_.file_name())};
  }

 private:
  [[nodiscard]] const std::optional<CsvHeader::Place>& place(TraceField field) const {
    return header_.places[static_cast<std::size_t>(field)];
  }
  [[nodiscard]] bool has(TraceField field) const { return place(field).has_value(); }
  [[nodiscard]] std::string_view cell(TraceField field) const {
    return has(field) && place(field)->cell < rows_.cells().size() ? rows_.cells()[place(field)->cell] : "";
  }
  [[nodiscard]] bool is_unknown(TraceField field) const {
    return is_placeholder(cell(field)) || cell(field).starts_with('-');
  }

  // In millionths of a second, or empty for no unit.
  [[nodiscard]] std::optional<Wide> unit_of(TraceField field) const {
    const std::string unit = lowercase(place(field)->unit.empty() ? time_unit_ : place(field)->unit);
    if (unit.empty() || unit == "utc") return std::nullopt;
    return unit == "us" ? 1 : Wide{parse_duration("1" + unit).count()} * 1000;
  }

  [[nodiscard]] std::optional<Seconds> counted_in_units(TraceField field, std::string_view text) const {
    const auto number = text.contains(':') ? std::nullopt : millionths_in(text, header_.mark);
    const auto unit = number ? unit_of(field) : std::nullopt;
    if (!unit) return std::nullopt;
    constexpr Wide kLargest = Wide{1} << 40U;
    return static_cast<Seconds>(
        std::min(std::min(*number, kLargest * kLargest) * *unit / kMillion / kMillion, kLargest));
  }

  [[nodiscard]] std::optional<Seconds> length(TraceField field) const {
    if (is_unknown(field)) return std::nullopt;
    if (const auto seconds = counted_in_units(field, cell(field))) return seconds;
    return whole_seconds(parse_duration(cell(field), header_.mark));
  }

  [[nodiscard]] std::optional<Seconds> length_if_readable(TraceField field) const {
    try {
      return length(field);
    } catch (const InputError&) {
      return std::nullopt;
    }
  }

  // A trace that counts from its own beginning has negative times for what came before, and -1 for what is unknown.
  [[nodiscard]] std::optional<Seconds> before_beginning(TraceField field) const {
    if (!cell(field).starts_with('-')) return std::nullopt;
    const std::string_view digits = cell(field).substr(1);
    const auto number = is_placeholder(digits) ? std::nullopt : millionths_in(digits, header_.mark);
    if (!number || *number == kMillion || *number > Wide{kLargestTraceCount} * kMillion * kMillion) return std::nullopt;
    return -counted_in_units(field, digits).value_or(static_cast<Seconds>(*number / kMillion));
  }

  std::optional<Seconds> moment(TraceField field, std::optional<Seconds> not_before) {
    if (is_unknown(field)) return before_beginning(field);
    const std::string_view text = cell(field);
    const bool dotted_date = std::ranges::count(text, '.') > 1;
    if (const auto seconds = dotted_date ? std::nullopt : counted_in_units(field, text)) return seconds;
    const std::optional<Seconds> read = timestamps_.read(text, not_before, header_.mark);
    // The years 2000 to 2060, in days since 1900.
    all_like_day_numbers_ = all_like_day_numbers_ && read >= 36'526 && read <= 58'440;
    has_fractions_ = has_fractions_ || !all_digits(text);
    return read == 0 && not_before > 0 ? std::nullopt : read;
  }

  void read_times(Record& record) {
    record.submit = moment(TraceField::submit, {});
    record.start = moment(TraceField::start, record.submit);
    record.end = moment(TraceField::end, std::max(record.submit, record.start));
    record.elapsed =
        record.start && record.end ? length_if_readable(TraceField::duration) : length(TraceField::duration);
    record.time_limit = length_if_readable(TraceField::time_limit).value_or(0);
    const auto wait = record.start ? std::nullopt : length(TraceField::wait);
    if (wait && record.submit) record.start = *record.submit + *wait;
    record.running = has(TraceField::end) && record.start && !record.end;
  }

  // A part of a GPU takes a whole one.
  [[nodiscard]] std::optional<std::int64_t> count(TraceField field) const {
    if (is_unknown(field)) return std::nullopt;
    const auto millionths = millionths_in(cell(field), header_.mark);
    if (!millionths) throw InputError{fmt::format("{} is not a number", in_quotes(cell(field)))};
    return static_cast<std::int64_t>(std::min<Wide>((*millionths + kMillion - 1) / kMillion, kLargestTraceCount));
  }

  void read_size(Record& record) const {
    record.nodes = count(TraceField::nodes).value_or(0);
    record.gpus = count(TraceField::gpus);
    const auto each = count(TraceField::gpus_per_node);
    if (each && !record.gpus) record.gpus = *each * std::max<std::int64_t>(record.nodes, 1);
    if (each > 0 && record.nodes == 0) record.nodes = (*record.gpus + *each - 1) / *each;
  }

  const CsvRows& rows_;
  const CsvHeader& header_;
  std::string_view time_unit_;
  Timestamps& timestamps_;
  bool all_like_day_numbers_ = true;
  bool has_fractions_ = false;
};

}  // namespace

void read_trace(TextSource source, const TraceOptions& options, Timestamps& timestamps, History& history) {
  const CsvHeader header = find_trace_columns(source, options);
  history.assume(fmt::format("The columns are {}; --map changes that.", describe_trace_columns(header)));
  timestamps.learn_date_order(source);
  std::string_view skipped;
  for (std::size_t line = 0; line < header.line; ++line) source.next_line(skipped);

  CsvRows rows{std::move(source), header.separator, header.line};
  TraceRows trace{rows, header, options.time_unit, timestamps};
  while (rows.next()) {
    const auto& cells = rows.cells();
    const auto named = std::span{cells}.first(std::min(cells.size(), header.titles.size()));
    if (rows.blank() || cells.front().starts_with("# ") || std::ranges::equal(named, header.titles)) continue;
    if (std::ranges::all_of(std::span{cells}.subspan(named.size()), &std::string_view::empty)) {
      trace.add_row_to(history);
    } else {
      history.leave_out(LeftOut::unreadable, rows.line(), "it has more cells than there are columns");
    }
  }
  trace.refuse_day_numbers();
}

}  // namespace bursar::history
