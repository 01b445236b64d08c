/* A stand-in for libnvidia-ml.so.1, written from NVIDIA's reference for these calls: their names, arguments, return
 * codes and the order that they demand. Its GPUs are files in the folder that STAND_IN_GPUS names:
 *   count           how many there are; without it the driver is "not loaded"
 *   N.utilization   in percent; without it the query is not supported, as with MIG
 *   N.ecc           uncorrected errors since the last reset; without it the GPU has no ECC
 *   N.lost          if it exists, the GPU has fallen off the bus
 *   N.xid           an Xid to report once
 *   open            kept by the library: how many initialisations are outstanding */

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
  SUCCESS = 0,
  UNINITIALIZED = 1,
  INVALID_ARGUMENT = 2,
  NOT_SUPPORTED = 3,
  INSUFFICIENT_SIZE = 7,
  DRIVER_NOT_LOADED = 9,
  TIMEOUT = 10,
  GPU_IS_LOST = 15,
};
enum { UNCORRECTED = 1, VOLATILE_COUNTER = 0, XID_CRITICAL_ERROR = 0x8, MOST_GPUS = 16, HIGHEST_MINOR = 200 };

typedef struct {
  int index;
} Device;

typedef struct {
  unsigned long long types[MOST_GPUS];
} EventSet;

typedef struct {
  unsigned gpu;
  unsigned memory;
} Utilization;

typedef struct {
  Device* device;
  unsigned long long type;
  unsigned long long data;
  unsigned gpu_instance;
  unsigned compute_instance;
} Event;

typedef struct {
  char text[4096];
} Path;

static Device devices[MOST_GPUS];
static _Atomic int initialisations;

static Path path_of(const Device* device, const char* name) {
  Path path;
  const char* folder = getenv("STAND_IN_GPUS");
  if (device) snprintf(path.text, sizeof path.text, "%s/%d.%s", folder, device->index, name);
  if (!device) snprintf(path.text, sizeof path.text, "%s/%s", folder, name);
  return path;
}

static long number_in(const Device* device, const char* name) {
  long number = -1;
  FILE* file = fopen(path_of(device, name).text, "r");
  if (!file) return -1;
  if (fscanf(file, "%ld", &number) != 1) number = -1;
  fclose(file);
  return number;
}

static int count_initialisations(int change) {
  initialisations += change;
  FILE* file = fopen(path_of(NULL, "open").text, "w");
  fprintf(file, "%d\n", initialisations);
  fclose(file);
  return SUCCESS;
}

static int trouble_with(const Device* device) {
  if (initialisations == 0) return UNINITIALIZED;
  if (device < devices || device >= devices + MOST_GPUS) return INVALID_ARGUMENT;
  return access(path_of(device, "lost").text, F_OK) == 0 ? GPU_IS_LOST : SUCCESS;
}

static int describe(const Device* device, char* text, unsigned size, const char* format) {
  if (trouble_with(device)) return trouble_with(device);
  return (unsigned)snprintf(text, size, format, device->index) < size ? SUCCESS : INSUFFICIENT_SIZE;
}

const char* nvmlErrorString(int result) { return result == DRIVER_NOT_LOADED ? "Driver Not Loaded" : "Unknown Error"; }

int nvmlInit_v2(void) { return number_in(NULL, "count") < 0 ? DRIVER_NOT_LOADED : count_initialisations(1); }

int nvmlShutdown(void) { return initialisations == 0 ? UNINITIALIZED : count_initialisations(-1); }

int nvmlDeviceGetCount_v2(unsigned* count) {
  if (initialisations == 0) return UNINITIALIZED;
  *count = (unsigned)number_in(NULL, "count");
  return SUCCESS;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, Device** device) {
  if (index >= MOST_GPUS || index >= number_in(NULL, "count")) return INVALID_ARGUMENT;
  devices[index].index = (int)index;
  *device = &devices[index];
  return trouble_with(*device);
}

int nvmlDeviceGetName(Device* device, char* name, unsigned size) {
  return describe(device, name, size, "NVIDIA H100 80GB HBM3");
}

int nvmlDeviceGetUUID(Device* device, char* uuid, unsigned size) {
  return describe(device, uuid, size, "GPU-00000000-0000-0000-0000-%012d");
}

/* Minors need not follow the indices. These run the other way, and are far from those of any real GPU. */
int nvmlDeviceGetMinorNumber(Device* device, unsigned* minor) {
  if (trouble_with(device)) return trouble_with(device);
  *minor = (unsigned)(HIGHEST_MINOR - device->index);
  return SUCCESS;
}

int nvmlDeviceGetUtilizationRates(Device* device, Utilization* rates) {
  if (trouble_with(device)) return trouble_with(device);
  const long percent = number_in(device, "utilization");
  if (percent < 0) return NOT_SUPPORTED;
  *rates = (Utilization){.gpu = (unsigned)percent, .memory = 77};
  return SUCCESS;
}

int nvmlDeviceGetTotalEccErrors(Device* device, int error_type, int counter_type, unsigned long long* errors) {
  if (trouble_with(device)) return trouble_with(device);
  const long count = number_in(device, "ecc");
  if (count < 0) return NOT_SUPPORTED;
  /* A healthy GPU has corrected errors, and uncorrected ones from before its last reset. */
  *errors = error_type == UNCORRECTED && counter_type == VOLATILE_COUNTER ? (unsigned long long)count : 5;
  return SUCCESS;
}

int nvmlEventSetCreate(EventSet** set) {
  if (initialisations == 0) return UNINITIALIZED;
  *set = calloc(1, sizeof **set);
  return SUCCESS;
}

int nvmlEventSetFree(EventSet* set) {
  free(set);
  return initialisations == 0 ? UNINITIALIZED : SUCCESS;
}

int nvmlDeviceRegisterEvents(Device* device, unsigned long long types, EventSet* set) {
  if (trouble_with(device)) return trouble_with(device);
  set->types[device->index] |= types;
  return SUCCESS;
}

int nvmlEventSetWait_v2(EventSet* set, Event* event, unsigned timeout_ms) {
  if (initialisations == 0) return UNINITIALIZED;
  for (int index = 0; index < MOST_GPUS; ++index) {
    const long xid = set->types[index] & XID_CRITICAL_ERROR ? number_in(&devices[index], "xid") : -1;
    if (xid < 0) continue;
    unlink(path_of(&devices[index], "xid").text);
    *event = (Event){&devices[index], XID_CRITICAL_ERROR, (unsigned long long)xid, 0xFFFFFFFF, 0xFFFFFFFF};
    return SUCCESS;
  }
  usleep(timeout_ms * 1000);
  return TIMEOUT;
}
