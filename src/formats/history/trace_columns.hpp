#pragma once

#include <cstdint>
#include <string>

#include "formats/csv_header.hpp"
#include "formats/history/readers.hpp"

namespace bursar::history {

enum class TraceField : std::uint8_t {
  job,
  user,
  budget,
  submit,
  start,
  end,
  wait,
  duration,
  time_limit,
  gpus,
  gpus_per_node,
  nodes,
  gpu_type,
  cluster,
  partition,
};

// Where the file has each field, in their order: by the mapping, or else by the names that traces often use.
CsvHeader find_trace_columns(TextSource& source, const TraceOptions& options);

// "job=job_id, user=user, ..."
std::string describe_trace_columns(const CsvHeader& header);

}  // namespace bursar::history
