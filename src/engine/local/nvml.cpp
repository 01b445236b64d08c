#include "engine/local/nvml.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace bursar {
namespace {

// The little that is needed of nvml.h.
constexpr int kNvmlSuccess = 0;
constexpr int kNvmlFunctionNotFound = 13;
constexpr int kNvmlGpuIsLost = 15;
constexpr int kNvmlResetRequired = 16;
constexpr int kNvmlUncorrected = 1;
constexpr int kNvmlVolatileCounter = 0;
constexpr std::uint64_t kNvmlXidEvent = 0x8;
constexpr unsigned kNvmlTextSize = 96;

struct NvmlUtilization {
  unsigned gpu;
  unsigned memory;
};

struct NvmlEvent {
  void* device;
  std::uint64_t type;
  std::uint64_t data;
  unsigned gpu_instance;
  unsigned compute_instance;
};

constexpr int kMostEventsAtOnce = 1000;

}  // namespace

template <typename... Arguments>
int Nvml::call(const char* function, Arguments... arguments) const {
  void* symbol = ::dlsym(library_, function);
  return symbol == nullptr ? kNvmlFunctionNotFound : reinterpret_cast<int (*)(Arguments...)>(symbol)(arguments...);
}

std::string Nvml::error_text(int result) const {
  void* symbol = ::dlsym(library_, "nvmlErrorString");
  return symbol == nullptr ? fmt::format("error {}", result) : reinterpret_cast<const char* (*)(int)>(symbol)(result);
}

std::expected<std::unique_ptr<Nvml>, std::string> Nvml::open() {
  void* library = ::dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_NODELETE);
  if (library == nullptr) return std::unexpected{"libnvidia-ml.so.1 is not installed"};
  std::unique_ptr<Nvml> nvml{new Nvml{library}};
  unsigned count = 0;
  int result = nvml->call("nvmlInit_v2");
  nvml->initialised_ = result == kNvmlSuccess;
  if (result == kNvmlSuccess) result = nvml->call("nvmlDeviceGetCount_v2", &count);
  if (result != kNvmlSuccess) return std::unexpected{"NVML says: " + nvml->error_text(result)};
  for (unsigned index = 0; index < count; ++index) {
    void* device = nullptr;
    const bool reached = nvml->call("nvmlDeviceGetHandleByIndex_v2", index, &device) == kNvmlSuccess;
    nvml->devices_.push_back(reached ? device : nullptr);
  }
  return nvml;
}

Nvml::~Nvml() {
  if (events_ != nullptr) call("nvmlEventSetFree", events_);
  if (initialised_) call("nvmlShutdown");
  ::dlclose(library_);
}

GpuIdentity Nvml::identity(int gpu) const {
  if (device(gpu) == nullptr) return {};
  const auto text_from = [&](const char* function) {
    std::array<char, kNvmlTextSize + 1> text{};
    return std::string{call(function, device(gpu), text.data(), kNvmlTextSize) == kNvmlSuccess ? text.data() : ""};
  };
  GpuIdentity identity{.name = text_from("nvmlDeviceGetName"), .uuid = text_from("nvmlDeviceGetUUID")};
  unsigned minor = 0;
  if (call("nvmlDeviceGetMinorNumber", device(gpu), &minor) == kNvmlSuccess) identity.minor = static_cast<int>(minor);
  return identity;
}

std::optional<double> Nvml::utilization(int gpu) const {
  NvmlUtilization percent{};
  if (device(gpu) == nullptr || call("nvmlDeviceGetUtilizationRates", device(gpu), &percent) != kNvmlSuccess) {
    return std::nullopt;
  }
  return std::min(percent.gpu, 100U) / 100.0;
}

std::optional<std::string> Nvml::fault(int gpu) const {
  if (device(gpu) == nullptr) return fmt::format("GPU {} cannot be reached", gpu);
  std::uint64_t errors = 0;
  const int result = call("nvmlDeviceGetTotalEccErrors", device(gpu), kNvmlUncorrected, kNvmlVolatileCounter, &errors);
  if (result == kNvmlGpuIsLost) return fmt::format("GPU {} has fallen off the bus", gpu);
  if (result == kNvmlResetRequired) return fmt::format("GPU {} needs a reset", gpu);
  if (result != kNvmlSuccess || errors == 0) return std::nullopt;  // Many GPUs have no ECC.
  return fmt::format("GPU {} has {} uncorrected ECC error{}", gpu, errors, errors == 1 ? "" : "s");
}

std::vector<XidError> Nvml::new_xid_errors() {
  if (events_ == nullptr) {
    if (call("nvmlEventSetCreate", &events_) != kNvmlSuccess) return {};
    for (void* handle : devices_) {
      if (handle != nullptr) call("nvmlDeviceRegisterEvents", handle, kNvmlXidEvent, events_);
    }
  }
  std::vector<XidError> errors;
  NvmlEvent event{};
  for (int n = 0; n < kMostEventsAtOnce && call("nvmlEventSetWait_v2", events_, &event, 1U) == kNvmlSuccess; ++n) {
    const auto gpu = std::ranges::find(devices_, event.device) - devices_.begin();
    if (event.type == kNvmlXidEvent) errors.push_back({.gpu = static_cast<int>(gpu), .xid = event.data});
  }
  return errors;
}

}  // namespace bursar
