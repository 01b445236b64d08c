#pragma once

#include <chrono>
#include <future>
#include <memory>
#include <string>
#include <utility>

#include "engine/slurm/slurm_client.hpp"

namespace bursar {

// Reads slurmdbd on a thread of its own, so that one which is slow or down holds up no job. The last answer stands.
class AccountingReader {
 public:
  // `changed` says that what was read before is known to be out of date, and not only old.
  void expire(bool changed) {
    expired_ = true;
    changed_ = changed_ || changed;
  }

  // Null where Slurm enforces nothing, or slurmdbd has never answered.
  std::shared_ptr<const Accounting> latest(const SlurmClient& client, const SlurmConfig& config) {
    if (!config.mentions("AccountingStorageEnforce", "associations")) {
      complaint_.clear();
      return nullptr;
    }
    take_answer(changed_ ? kWaitForChange : Duration::zero());  // It may be from before the change.
    if (!reading_.valid() && std::exchange(expired_, false)) {
      reading_ = std::async(std::launch::async,
                            [client, cluster = config.value("ClusterName")] { return client.accounting(cluster); });
      const Duration wait = std::exchange(changed_, false) ? kWaitForChange : Duration::zero();
      take_answer(!last_ && complaint_.empty() ? kWaitForFirst : wait);
    }
    return last_;
  }

  [[nodiscard]] const std::string& complaint() const { return complaint_; }

 private:
  static constexpr Duration kWaitForFirst = std::chrono::seconds{30};
  static constexpr Duration kWaitForChange = std::chrono::seconds{3};

  void take_answer(Duration wait) {
    if (!reading_.valid() || reading_.wait_for(wait) != std::future_status::ready) return;
    auto answer = reading_.get();
    complaint_ = answer ? "" : answer.error();
    if (answer) last_ = std::make_shared<const Accounting>(std::move(*answer));
  }

  std::future<SlurmClient::Answer<Accounting>> reading_;
  std::shared_ptr<const Accounting> last_;
  std::string complaint_;
  bool expired_ = true;
  bool changed_ = false;
};

}  // namespace bursar
