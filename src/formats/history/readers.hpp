#pragma once

// Each reader gives every row of its file to the History, to keep or to leave out. A file that cannot be read at all
// is a InputError.

#include <string>
#include <string_view>
#include <vector>

#include "formats/history/history.hpp"
#include "formats/history/timestamps.hpp"
#include "formats/history/tres.hpp"
#include "formats/input_error.hpp"
#include "formats/text_source.hpp"

namespace bursar::history {

// For a row that is left out: reads what it still can, which says how much GPU time goes with it.
template <typename Read>
void read_if_possible(const Read& read) {
  try {
    read();
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): the row's first fault has been noted.
  }
}

struct SacctOptions {
  std::vector<std::string> fields;  // For output with no header.
  std::string delimiter;
  bool cpus_as_gpus = false;
};

struct TraceOptions {
  std::vector<std::string> mapping;  // FIELD=COLUMN
  std::vector<std::string> fields;   // For a file with no header.
  std::string time_unit;             // Of bare numbers; seconds if empty.
};

void read_sacct(TextSource source, const SacctOptions& options, Timestamps& timestamps, History& history);
void read_sacct_json(TextSource source, const SacctOptions& options, History& history);
void read_swf(TextSource source, History& history);
void read_trace(TextSource source, const TraceOptions& options, Timestamps& timestamps, History& history);

// What sacct's two forms share.
void take_state(std::string_view state, Record& record);
void take_size(const Tres& tres, const SacctOptions& options, Record& record);

}  // namespace bursar::history
