#include "os/shared_library.hpp"

#include <dlfcn.h>

#include <stdexcept>
#include <string>

namespace bursar {

void* library_symbol(const char* library, const char* name) {
  void* const handle = ::dlopen(library, RTLD_LAZY);
  void* const symbol = handle == nullptr ? nullptr : ::dlsym(handle, name);
  if (symbol != nullptr) return symbol;
  const char* const cause = ::dlerror();  // NOLINT(concurrency-mt-unsafe): glibc keeps one for each thread.
  throw std::runtime_error{std::string{"this needs "} + library + ", so install it (" + cause + ")"};
}

}  // namespace bursar
