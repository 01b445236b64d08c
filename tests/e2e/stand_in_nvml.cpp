// A stand-in for libnvidia-ml.so.1, written from NVIDIA's reference for these calls: their names, arguments, return
// codes and the order that they demand. Its GPUs are files in the folder that STAND_IN_GPUS names:
//   count           how many there are; without it the driver is "not loaded"
//   N.utilization   in percent; without it the query is not supported, as with MIG
//   N.ecc           uncorrected errors since the last reset; without it the GPU has no ECC
//   N.lost          if it exists, the GPU has fallen off the bus
//   N.xid           an Xid to report once
//   open            kept by the library: how many initialisations are outstanding

#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <string>

namespace {

constexpr int kSuccess = 0;
constexpr int kUninitialized = 1;
constexpr int kInvalidArgument = 2;
constexpr int kNotSupported = 3;
constexpr int kInsufficientSize = 7;
constexpr int kDriverNotLoaded = 9;
constexpr int kTimeout = 10;
constexpr int kGpuIsLost = 15;

constexpr int kUncorrected = 1;
constexpr int kVolatileCounter = 0;
constexpr std::uint64_t kXidCriticalError = 0x8;
constexpr unsigned kMostGpus = 16;
constexpr unsigned kHighestMinor = 200;

struct Device {
  unsigned index = 0;
};

std::array<Device, kMostGpus>& devices() {
  static std::array<Device, kMostGpus> all;
  return all;
}

std::atomic<int>& initialisations() {
  static std::atomic<int> outstanding;
  return outstanding;
}

std::string path_of(const Device* device, const std::string& name) {
  const char* folder = std::getenv("STAND_IN_GPUS");
  return std::string{folder ? folder : "."} + "/" + (device ? std::to_string(device->index) + "." : "") + name;
}

std::int64_t number_in(const Device* device, const std::string& name) {
  std::int64_t number = 0;
  return std::ifstream{path_of(device, name)} >> number ? number : -1;
}

int count_initialisations(int change) {
  std::ofstream{path_of(nullptr, "open")} << (initialisations() += change) << '\n';
  return kSuccess;
}

int trouble_with(const Device* device) {
  if (initialisations() == 0) return kUninitialized;
  if (std::ranges::none_of(devices(), [&](const Device& known) { return &known == device; })) return kInvalidArgument;
  return access(path_of(device, "lost").c_str(), F_OK) == 0 ? kGpuIsLost : kSuccess;
}

int describe(const std::string& text, char* into, unsigned size) {
  if (text.size() >= size) return kInsufficientSize;
  into[text.copy(into, size)] = '\0';
  return kSuccess;
}

}  // namespace

namespace stand_in {

// The handles are opaque to the caller.
using DeviceHandle = void*;

struct EventSet {
  std::array<std::uint64_t, kMostGpus> types{};
};

struct Utilization {
  unsigned gpu;
  unsigned memory;
};

struct Event {
  DeviceHandle device;
  std::uint64_t type;
  std::uint64_t data;
  unsigned gpu_instance;
  unsigned compute_instance;
};

extern "C" {

const char* nvmlErrorString(int result) { return result == kDriverNotLoaded ? "Driver Not Loaded" : "Unknown Error"; }

int nvmlInit_v2() { return number_in(nullptr, "count") < 0 ? kDriverNotLoaded : count_initialisations(1); }

int nvmlShutdown() { return initialisations() == 0 ? kUninitialized : count_initialisations(-1); }

int nvmlDeviceGetCount_v2(unsigned* count) {
  if (initialisations() == 0) return kUninitialized;
  *count = static_cast<unsigned>(number_in(nullptr, "count"));
  return kSuccess;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, DeviceHandle* handle) {
  if (index >= kMostGpus || index >= number_in(nullptr, "count")) return kInvalidArgument;
  Device& device = devices()[index];
  device.index = index;
  *handle = &device;
  return trouble_with(&device);
}

int nvmlDeviceGetName(DeviceHandle handle, char* name, unsigned size) {
  const auto* device = static_cast<const Device*>(handle);
  if (const int trouble = trouble_with(device)) return trouble;
  return describe("NVIDIA H100 80GB HBM3", name, size);
}

int nvmlDeviceGetUUID(DeviceHandle handle, char* uuid, unsigned size) {
  const auto* device = static_cast<const Device*>(handle);
  if (const int trouble = trouble_with(device)) return trouble;
  const std::string digits = std::to_string(device->index);
  return describe("GPU-00000000-0000-0000-0000-" + std::string(12 - digits.size(), '0') + digits, uuid, size);
}

// Minors need not follow the indices. These run the other way, and are far from those of any real GPU.
int nvmlDeviceGetMinorNumber(DeviceHandle handle, unsigned* minor) {
  const auto* device = static_cast<const Device*>(handle);
  if (const int trouble = trouble_with(device)) return trouble;
  *minor = kHighestMinor - device->index;
  return kSuccess;
}

int nvmlDeviceGetUtilizationRates(DeviceHandle handle, Utilization* rates) {
  const auto* device = static_cast<const Device*>(handle);
  if (const int trouble = trouble_with(device)) return trouble;
  const std::int64_t percent = number_in(device, "utilization");
  if (percent < 0) return kNotSupported;
  *rates = {.gpu = static_cast<unsigned>(percent), .memory = 77};
  return kSuccess;
}

int nvmlDeviceGetTotalEccErrors(DeviceHandle handle, int error_type, int counter_type, std::uint64_t* errors) {
  const auto* device = static_cast<const Device*>(handle);
  if (const int trouble = trouble_with(device)) return trouble;
  const std::int64_t count = number_in(device, "ecc");
  if (count < 0) return kNotSupported;
  // A healthy GPU has corrected errors, and uncorrected ones from before its last reset.
  *errors = error_type == kUncorrected && counter_type == kVolatileCounter ? static_cast<std::uint64_t>(count) : 5;
  return kSuccess;
}

int nvmlEventSetCreate(EventSet** set) {
  if (initialisations() == 0) return kUninitialized;
  *set = new EventSet;
  return kSuccess;
}

int nvmlEventSetFree(EventSet* set) {
  delete set;
  return initialisations() == 0 ? kUninitialized : kSuccess;
}

int nvmlDeviceRegisterEvents(DeviceHandle handle, std::uint64_t types, EventSet* set) {
  const auto* device = static_cast<const Device*>(handle);
  if (const int trouble = trouble_with(device)) return trouble;
  set->types[device->index] |= types;
  return kSuccess;
}

int nvmlEventSetWait_v2(EventSet* set, Event* event, unsigned timeout_ms) {
  if (initialisations() == 0) return kUninitialized;
  for (unsigned index = 0; index < kMostGpus; ++index) {
    Device* device = &devices()[index];
    const std::int64_t xid = (set->types[index] & kXidCriticalError) != 0 ? number_in(device, "xid") : -1;
    if (xid < 0) continue;
    unlink(path_of(device, "xid").c_str());
    *event = {device, kXidCriticalError, static_cast<std::uint64_t>(xid), 0xFFFFFFFF, 0xFFFFFFFF};
    return kSuccess;
  }
  usleep(timeout_ms * 1000);
  return kTimeout;
}

}  // extern "C"

}  // namespace stand_in
