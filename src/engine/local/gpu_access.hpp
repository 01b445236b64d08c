#pragma once

#include <expected>
#include <memory>
#include <mutex>
#include <string>

#include "engine/local/nvml.hpp"

namespace bursar {

// The server's one use of NVML, from any thread.
class GpuAccess {
 public:
  // Opens it if it is not open.
  std::expected<std::shared_ptr<Nvml>, std::string> nvml() {
    const std::scoped_lock lock{mutex_};
    if (nvml_) return nvml_;
    auto opened = Nvml::open();
    if (!opened) return std::unexpected{opened.error()};
    nvml_ = std::move(*opened);
    nvml_->new_xid_errors();
    return nvml_;
  }

  // A GPU cannot be reset while any process has it open, the server included.
  void release() {
    const std::scoped_lock lock{mutex_};
    nvml_.reset();
  }

 private:
  std::mutex mutex_;
  std::shared_ptr<Nvml> nvml_;
};

}  // namespace bursar
