#pragma once

#include <cstdint>
#include <string_view>

namespace bursar::history {

// Slurm's trackable resources, as far as a scenario needs them.
class Tres {
 public:
  // "billing=8,cpu=8,gres/gpu=2,gres/gpu:a100=2,mem=64G,node=1". Throws a InputError for a count that is no number.
  static Tres parse(std::string_view list);
  // "gpu:a100:4(S:0-1),shard:32", as on a node, and in AllocGRES before Slurm 20.11.
  static Tres parse_gres(std::string_view list);

  void add(std::string_view name, std::int64_t count);

  // Typed GPUs are listed beside their total, or without it.
  [[nodiscard]] std::int64_t gpus() const { return total_gpus_ > 0 ? total_gpus_ : typed_gpus_; }
  // Empty unless all of the GPUs are of one type.
  [[nodiscard]] std::string_view gpu_type() const { return most_of_a_type_ == gpus() ? commonest_type_ : ""; }
  [[nodiscard]] std::string_view commonest_type() const { return commonest_type_; }

  std::int64_t nodes = 0;
  std::int64_t cpus = 0;
  std::int64_t memory_mib = 0;

 private:
  void add_typed(std::string_view type, std::int64_t count);

  std::int64_t total_gpus_ = 0;
  std::int64_t typed_gpus_ = 0;
  std::int64_t most_of_a_type_ = 0;
  std::string_view commonest_type_;
};

// Without --noconvert, Slurm prints 2048 of anything as 2K.
std::int64_t slurm_count(std::string_view text);

}  // namespace bursar::history
