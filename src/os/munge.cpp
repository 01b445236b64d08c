#include "os/munge.hpp"

#include <dlfcn.h>

#include <cstdlib>
#include <fstream>
#include <memory>
#include <optional>

namespace bursar {
namespace {

// The few declarations of munge.h that are needed.
struct MungeContext;
constexpr int kMungeLifetimeOption = 4;
constexpr int kMungeSocketOption = 8;
constexpr int kMungeLifetimeSeconds = 60;

struct MungeLibrary {
  MungeContext* (*create)() = nullptr;
  void (*destroy)(MungeContext*) = nullptr;
  int (*set)(MungeContext*, int, ...) = nullptr;
  int (*encode)(char**, MungeContext*, const void*, int) = nullptr;
  int (*decode)(const char*, MungeContext*, void**, int*, uid_t*, gid_t*) = nullptr;
  const char* (*describe)(int) = nullptr;
};

template <typename Function>
bool find_munge_symbol(void* library, const char* name, Function& function) {
  function = reinterpret_cast<Function>(dlsym(library, name));
  return function != nullptr;
}

std::optional<MungeLibrary> load_munge() {
  void* const library = dlopen("libmunge.so.2", RTLD_NOW | RTLD_LOCAL);
  MungeLibrary munge;
  const bool whole = library != nullptr && find_munge_symbol(library, "munge_ctx_create", munge.create) &&
                     find_munge_symbol(library, "munge_ctx_destroy", munge.destroy) &&
                     find_munge_symbol(library, "munge_ctx_set", munge.set) &&
                     find_munge_symbol(library, "munge_encode", munge.encode) &&
                     find_munge_symbol(library, "munge_decode", munge.decode) &&
                     find_munge_symbol(library, "munge_strerror", munge.describe);
  return whole ? std::optional{munge} : std::nullopt;
}

const std::optional<MungeLibrary>& munge_library() {
  static const auto library = load_munge();
  return library;
}

// From a line such as "AuthInfo=cred_expire=30,socket=/run/munge/other". Empty for the usual one.
std::string configured_munge_socket() {
  constexpr std::string_view kOption = "socket=";
  const char* const named = secure_getenv("SLURM_CONF");
  std::ifstream conf{named != nullptr ? named : "/etc/slurm/slurm.conf"};
  for (std::string line; std::getline(conf >> std::ws, line);) {
    const auto option = line.find(kOption);
    if (!line.starts_with("AuthInfo") || option == std::string::npos) continue;
    const auto start = option + kOption.size();
    return line.substr(start, line.find_first_of(", \t\r#", start) - start);
  }
  return {};
}

auto open_munge_context(const MungeLibrary& munge) {
  static const std::string socket = configured_munge_socket();
  std::unique_ptr<MungeContext, void (*)(MungeContext*)> context{munge.create(), munge.destroy};
  if (context && !socket.empty()) munge.set(context.get(), kMungeSocketOption, socket.c_str());
  if (context) munge.set(context.get(), kMungeLifetimeOption, kMungeLifetimeSeconds);
  return context;
}

std::string munge_payload(std::string_view purpose) { return "bursar " + std::string{purpose}; }

using MungeBuffer = std::unique_ptr<void, void (*)(void*)>;

}  // namespace

std::expected<std::string, std::string> munge_credential(std::string_view purpose) {
  const auto& munge = munge_library();
  if (!munge) return std::unexpected("MUNGE is not installed");
  const std::string payload = munge_payload(purpose);
  char* credential = nullptr;
  const int error =
      munge->encode(&credential, open_munge_context(*munge).get(), payload.data(), static_cast<int>(payload.size()));
  const MungeBuffer owner{credential, std::free};
  if (error != 0) return std::unexpected(std::string{"MUNGE: "} + munge->describe(error));
  return credential;
}

std::expected<MungeIdentity, std::string> check_munge_credential(const std::string& credential,
                                                                 std::string_view purpose) {
  const auto& munge = munge_library();
  if (!munge) return std::unexpected("MUNGE is not installed on the server");
  MungeIdentity identity;
  void* payload = nullptr;
  int length = 0;
  const int error = munge->decode(credential.c_str(), open_munge_context(*munge).get(), &payload, &length,
                                  &identity.uid, &identity.gid);
  const MungeBuffer owner{payload, std::free};
  if (error != 0) return std::unexpected(std::string{"MUNGE: "} + munge->describe(error));
  if (std::string_view{static_cast<const char*>(payload), static_cast<std::size_t>(length)} != munge_payload(purpose)) {
    return std::unexpected("the MUNGE credential was made for another request");
  }
  return identity;
}

}  // namespace bursar
