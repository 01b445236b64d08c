#pragma once

#include <expected>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "engine/slurm/command.hpp"
#include "engine/slurm/slurm_engine.hpp"
#include "engine/slurm/snapshot.hpp"
#include "os/run_program.hpp"

namespace bursar {

// Talks to Slurm through its own commands, whose output has outlasted each version of its C and REST interfaces.
// Every call blocks, and an error is one line.
class SlurmClient {
 public:
  template <typename Value>
  using Answer = std::expected<Value, std::string>;

  // Throws InputError if the commands or the configuration that `settings` names are missing.
  explicit SlurmClient(SlurmSettings settings);

  void set_cancel(std::stop_token cancel) { cancel_ = std::move(cancel); }
  void set_patience(Duration patience) { patience_ = patience; }  // With each reading.

  [[nodiscard]] Answer<SlurmConfig> config() const;
  [[nodiscard]] Answer<Accounting> accounting(const std::string& cluster) const;
  [[nodiscard]] Answer<std::vector<NodeRow>> nodes() const;
  [[nodiscard]] Answer<SlurmSnapshot> snapshot(SlurmConfig config) const;
  [[nodiscard]] Answer<PartialSnapshot> read_part(std::vector<NodeRow> nodes, JobFamilies families) const;
  [[nodiscard]] Answer<int> next_job_id() const;
  [[nodiscard]] Answer<SlurmActivity> activity() const;
  [[nodiscard]] std::string job_details(const std::vector<std::string>& handles) const;
  [[nodiscard]] std::string submit_line(const std::string& handle) const;  // Empty if slurmdbd does not answer.
  [[nodiscard]] bool has_steps(const std::string& handle) const;           // From srun.

  // Runs them all, in order. Returns the last complaint, if there was one. In shadow mode it runs none.
  [[nodiscard]] std::string write(const SlurmCommands& commands) const;
  [[nodiscard]] bool may_write() const;

  // Runs with what tells Slurm's commands where the cluster is, and nothing that changes what they do.
  [[nodiscard]] Invocation invocation(std::vector<std::string> command) const;
  // That much of this process's environment.
  [[nodiscard]] std::vector<std::string> cluster_variables() const;

 private:
  [[nodiscard]] static Answer<std::string> read(const Invocation& invocation);
  [[nodiscard]] Answer<std::string> show(std::vector<std::string> what) const;
  [[nodiscard]] Answer<std::vector<JobRow>> jobs(std::string option) const;
  [[nodiscard]] Answer<std::vector<JobRow>> squeue(std::string option) const;
  template <typename Row>
  Answer<std::vector<Row>> list(std::vector<std::string> command, std::string_view format_variable,
                                std::span<const ListedField<Row>> fields) const;

  SlurmSettings settings_;
  std::vector<std::string> environment_;
  mutable std::vector<ListedField<JobRow>> job_fields_;  // They depend on the version of squeue.
  mutable bool moves_fail_ = false;  // By chance. Each is then sent by itself, and repeated at once.
  std::stop_token cancel_;
  Duration patience_ = std::chrono::seconds{30};
};

// Whether a variable would stand in for an option of Slurm's commands, or is left over from another job.
bool steers_slurm(std::string_view variable);

Time calendar_time();

}  // namespace bursar
