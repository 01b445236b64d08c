// sacct's text output.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "formats/durations.hpp"
#include "formats/history/json_items.hpp"
#include "formats/history/readers.hpp"
#include "formats/history/slurm_table.hpp"
#include "formats/text.hpp"

namespace bursar::history {
namespace {

constexpr std::string_view kSacctAdvice =
    "run `sacct -a -X -D -P -S now-30days -E now -o "
    "JobID,User,Account,Partition,QOS,Submit,Eligible,Start,End,Elapsed,State,AllocTRES,NNodes,Timelimit`";

constexpr auto kSacctTitles = std::to_array<std::string_view>(
    {"jobid", "jobidraw", "jobname", "user", "account", "partition", "submit", "start", "end", "elapsed", "elapsedraw",
     "state", "alloctres", "reqtres", "allocgres", "nnodes", "alloccpus", "timelimit"});

// sacct's -o takes the beginning of a name, such as "time" or "part", for the first field that it fits.
std::vector<std::string> spelled_out(std::vector<std::string> fields) {
  constexpr auto kInSacctsOrder = std::to_array<std::string_view>(
      {"account",    "alloccpus", "allocgres", "allocnodes", "alloctres",  "cluster",      "comment", "elapsed",
       "elapsedraw", "eligible",  "end",       "jobid",      "jobidraw",   "jobname",      "ncpus",   "nnodes",
       "nodelist",   "partition", "qos",       "reason",     "reqcpufreq", "reqcpus",      "reqgres", "reqtres",
       "start",      "state",     "submit",    "suspended",  "timelimit",  "timelimitraw", "uid",     "user"});
  constexpr std::size_t kShortest = 3;
  for (std::string& field : fields) {
    const std::string beginning = plain_title(field);
    const auto* whole = std::ranges::find_if(kInSacctsOrder, [&](auto name) { return name.starts_with(beginning); });
    if (beginning.size() >= kShortest && whole != kInSacctsOrder.end()) field = *whole;
  }
  return fields;
}

// Empty for UNLIMITED, Partition_Limit and INVALID. A row can do without any of its lengths of time.
std::optional<Seconds> slurm_seconds(std::string_view text, Seconds bare_unit) {
  if (text.empty() || !is_digit(text.front())) return std::nullopt;
  if (all_digits(text)) return slurm_count(text) * bare_unit;
  try {
    return whole_seconds(parse_slurm_time(text).value_or(Duration{}));
  } catch (const InputError&) {
    return std::nullopt;
  }
}

class SacctRows {
 public:
  SacctRows(const SlurmTable& table, const SacctOptions& options, Timestamps& timestamps)
      : table_{table}, options_{options}, timestamps_{timestamps} {
    if (!id_) table.refuse("there is no JobID column");
    if (!start_ && !(end_ && elapsed_)) table.refuse("there is no Start column");
    if (!end_ && !elapsed_) table.refuse("there is no End or Elapsed column");
    if (!allocated_ && !requested_ && !gres_ && !gres_per_node_ && !(options.cpus_as_gpus && cpus_)) {
      table.refuse("there is no AllocTRES column, which has the GPUs");
    }
  }

  void add_row_to(History& history) const {
    if (table_.cell(id_).contains('.')) {
      history.leave_out(LeftOut::step, table_.line());
      return;
    }
    Record record = names();
    const Cells cells = measured_cells();
    LeftOut fault = LeftOut::no_time;
    try {
      read_times(cells, record);
      if (!ran(cells, record)) {
        history.leave_out(LeftOut::never_ran, table_.line());
        return;
      }
      fault = LeftOut::no_size;
      read_size(cells, record);
    } catch (const Ambiguity&) {
      throw;
    } catch (const InputError& error) {
      record.elapsed = slurm_seconds(cells.elapsed, 1);
      read_if_possible([&] { read_size(cells, record); });
      history.leave_out(fault, table_.line(), error.what(), record);
      return;
    }
    history.add(record, table_.line());
  }

 private:
  using Column = SlurmTable::Column;

  // Taken before any is read, since one that was cut short refuses the whole file.
  struct Cells {
    std::string_view submit, eligible, start, end, elapsed, suspended, limit;
    std::string_view allocated, requested, gres, gres_per_node, nodes, cpus;
  };

  [[nodiscard]] Cells measured_cells() const {
    const auto cell = [this](Column column) { return table_.cell(column); };
    const std::string_view allocated = cell(allocated_);
    return {cell(submit_),
            cell(eligible_),
            cell(start_),
            cell(end_),
            cell(elapsed_),
            cell(suspended_),
            cell(limit_),
            allocated,
            allocated_ ? "" : cell(requested_),
            cell(gres_),
            cell(gres_per_node_),
            cell(nodes_),
            cell(cpus_)};
  }

  [[nodiscard]] Record names() const {
    Record record{.id = std::string{table_.cell(id_)},
                  .user = table_.cell(user_),
                  .account = table_.cell(account_),
                  .cluster = table_.cell(cluster_),
                  .queues = {table_.whole_or_cut(partition_), table_.whole_or_cut(qos_)}};
    take_state(table_.whole_or_cut(state_), record);
    return record;
  }

  void read_times(const Cells& cells, Record& record) const {
    const auto moment = [&](std::string_view text, std::optional<Seconds> not_before) {
      const std::optional<Seconds> read = timestamps_.read(text, not_before);
      // A spreadsheet's day number, such as 46381.19, would pass for a time in January 1970.
      constexpr Seconds kEarliest = 100'000'000;
      if (read > 0 && read < kEarliest) {
        throw Ambiguity{
            fmt::format("{} is neither a date nor seconds since 1970; use sacct's own output", in_quotes(text))};
      }
      return read == 0 ? std::nullopt : read;
    };
    record.submit = moment(cells.submit, {});
    record.eligible = moment(cells.eligible, record.submit);
    record.start = moment(cells.start, std::max(record.submit, record.eligible));
    record.end = moment(cells.end, std::max(record.submit, record.start));
    record.elapsed = slurm_seconds(cells.elapsed, 1);
    record.suspended = slurm_seconds(cells.suspended, 1).value_or(0);
    record.time_limit = slurm_seconds(cells.limit, 60).value_or(0);
    record.running = record.running || (end_ && !record.end);
  }

  // Before Slurm 22.05, a job that was cancelled in the queue started and ended at that moment, with no nodes.
  [[nodiscard]] bool ran(const Cells& cells, const Record& record) const {
    if (table_.whole_or_cut(state_).starts_with("PENDING")) return false;
    if (start_ && !record.start) return record.end && record.elapsed > 0 && !cells.allocated.empty();
    const bool took_time = record.elapsed ? record.elapsed > 0 : record.end != record.start;
    if (took_time || !cells.allocated.empty()) return true;
    if (allocated_ || cells.nodes == "0") return false;
    if (node_list_) return !table_.whole_or_cut(node_list_).starts_with("None");
    return !table_.whole_or_cut(state_).starts_with("CANCELLED");
  }

  void read_size(const Cells& cells, Record& record) const {
    Tres tres = Tres::parse(allocated_ ? cells.allocated : cells.requested);
    if (!allocated_) tres.memory_mib = 0;  // What was asked for says nothing of whether Slurm rationed it.
    if (tres.nodes == 0 && !is_placeholder(cells.nodes)) tres.nodes = slurm_count(cells.nodes);
    if (tres.cpus == 0 && !is_placeholder(cells.cpus)) tres.cpus = slurm_count(cells.cpus);
    take_size(tres, options_, record);
    if (record.gpus > 0) return;

    const Tres gres = Tres::parse_gres(cells.gres.empty() ? cells.gres_per_node : cells.gres);
    record.gpus = gres.gpus() * (cells.gres.empty() ? std::clamp<std::int64_t>(tres.nodes, 1, 1'000'000) : 1);
    record.gpu_type = gres.gpu_type();
    if (allocated_ && cells.allocated.empty() && record.gpus == 0) record.gpus.reset();
  }

  const SlurmTable& table_;
  const SacctOptions& options_;
  Timestamps& timestamps_;
  Column id_ = table_.column({"jobid", "jobidraw"});
  Column user_ = table_.column({"user", "uid"});
  Column account_ = table_.column({"account"});
  Column cluster_ = table_.column({"cluster"});
  Column partition_ = table_.column({"partition"});
  Column qos_ = table_.column({"qos"});
  Column state_ = table_.column({"state"});
  Column node_list_ = table_.column({"nodelist"});
  Column submit_ = table_.column({"submit"});
  Column eligible_ = table_.column({"eligible"});
  Column start_ = table_.column({"start"});
  Column end_ = table_.column({"end"});
  Column elapsed_ = table_.column({"elapsedraw", "elapsed"});
  Column suspended_ = table_.column({"suspended"});
  Column limit_ = table_.column({"timelimitraw", "timelimit"});
  Column allocated_ = table_.column({"alloctres"});
  Column requested_ = table_.column({"reqtres"});
  Column gres_ = table_.column({"allocgres"});
  Column gres_per_node_ = table_.column({"reqgres"});
  Column nodes_ = table_.column({"allocnodes", "nnodes"});
  Column cpus_ = table_.column({"alloccpus", "ncpus", "reqcpus"});
};

}  // namespace

void take_state(std::string_view state, Record& record) {
  record.running = state.starts_with("RUNNING") || state.starts_with("SUSPENDED");
  record.requeued = state.starts_with("REQUEUE") || state.starts_with("RESIZING");
}

void take_size(const Tres& tres, const SacctOptions& options, Record& record) {
  record.nodes = tres.nodes;
  if (options.cpus_as_gpus) {
    record.gpus = tres.cpus;
    return;
  }
  record.gpus = tres.gpus();
  record.gpu_type = tres.gpu_type();
  record.cpus = tres.cpus;
  record.memory_mib = tres.memory_mib;
}

void read_sacct(TextSource source, const SacctOptions& options, Timestamps& timestamps, History& history) {
  history.has_requeues = true;
  if (begins_like_json(source)) {
    read_sacct_json(std::move(source), options, history);
    return;
  }
  timestamps.learn_date_order(source);
  const std::string file = source.name();
  SlurmTable table{std::move(source),
                   {.known_titles = kSacctTitles,
                    .command = kSacctAdvice,
                    .fields = spelled_out(options.fields),
                    .takes_fields = true,
                    .delimiter = options.delimiter}};
  const SacctRows rows{table, options, timestamps};
  const std::function<void(std::size_t)> broken = [&](std::size_t line) {
    history.leave_out(LeftOut::unreadable, line, "it does not have the file's columns");
  };
  try {
    while (table.next(broken)) rows.add_row_to(history);
  } catch (const Ambiguity& ambiguity) {
    throw InputError{fmt::format("{}:{}: {}", file, table.line(), ambiguity.what())};
  }
}

}  // namespace bursar::history
