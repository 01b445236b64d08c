#pragma once

#include <cstdint>
#include <expected>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace bursar {

struct GpuIdentity {
  std::string name;  // As in "NVIDIA H100 80GB HBM3".
  std::string uuid;
  std::optional<int> minor;  // The N of /dev/nvidiaN.
};

struct XidError {
  int gpu = 0;
  std::uint64_t xid = 0;
};

// NVIDIA's management library, loaded at run time so that bursar builds and runs without it. GPUs go by its indices.
// Calls can block on a sick GPU, so none belongs on the scheduling thread.
class Nvml {
 public:
  static std::expected<std::unique_ptr<Nvml>, std::string> open();
  Nvml(const Nvml&) = delete;
  Nvml& operator=(const Nvml&) = delete;
  ~Nvml();

  [[nodiscard]] int count() const { return static_cast<int>(devices_.size()); }
  [[nodiscard]] GpuIdentity identity(int gpu) const;

  // The part of the last moments in which a kernel was running, from 0 to 1. Empty where it is not known, as with MIG.
  [[nodiscard]] std::optional<double> utilization(int gpu) const;

  // What is wrong with it now: it is lost, or has had an uncorrected ECC error since its last reset.
  [[nodiscard]] std::optional<std::string> fault(int gpu) const;

  // Those since the last call; the first call starts to listen.
  std::vector<XidError> new_xid_errors();

 private:
  explicit Nvml(void* library) : library_{library} {}

  template <typename... Arguments>
  int call(const char* function, Arguments... arguments) const;
  [[nodiscard]] std::string error_text(int result) const;
  [[nodiscard]] void* device(int gpu) const { return devices_.at(static_cast<std::size_t>(gpu)); }

  void* library_;
  bool initialised_ = false;
  std::vector<void*> devices_;  // Null for one that could not be reached.
  void* events_ = nullptr;
};

}  // namespace bursar
