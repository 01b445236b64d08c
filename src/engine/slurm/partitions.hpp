#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace bursar {

struct PartitionPair {
  std::string queue;  // Where people submit. It is kept down, so that jobs wait there.
  std::string run;    // A job starts when bursar moves it here.
};

// The partitions that bursar controls.
class GatedPartitions {
 public:
  GatedPartitions() = default;
  // With no queues it is gpu, and with no runs each has its queue's name with -run. Throws InputError.
  GatedPartitions(std::vector<std::string> queues, const std::vector<std::string>& runs);

  [[nodiscard]] auto begin() const { return pairs_.begin(); }
  [[nodiscard]] auto end() const { return pairs_.end(); }

  // The pair that has this queue or run partition; null if none has.
  [[nodiscard]] const PartitionPair* find(std::string_view partition) const;
  [[nodiscard]] bool is_run(std::string_view partition) const;
  // Whether they are all bursar's, given a job's partitions: "a100,h100".
  [[nodiscard]] bool has_all(std::string_view list) const;
  [[nodiscard]] std::vector<std::string> queues_in(std::string_view list) const;  // A run partition gives its queue.

  [[nodiscard]] std::string text() const;  // "partition gpu", "partitions a100, h100".

 private:
  std::vector<PartitionPair> pairs_{{.queue = "gpu", .run = "gpu-run"}};
};

}  // namespace bursar
