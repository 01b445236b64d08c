#pragma once

// MUNGE tells one machine of a Slurm cluster who is calling from another. libmunge is loaded on first use, and
// munged is found as Slurm finds it: by AuthInfo in slurm.conf, else at its usual socket.

#include <sys/types.h>

#include <expected>
#include <string>
#include <string_view>

namespace bursar {

struct MungeIdentity {
  uid_t uid = 0;
  gid_t gid = 0;
};

// A credential that names this process's user, good for one request within a minute. `purpose` is the request's
// method and target, such as "GET /v1/jobs", so that it serves for no other, and Slurm's own serve for none.
std::expected<std::string, std::string> munge_credential(std::string_view purpose);

// Blocks on munged, which is on this machine.
std::expected<MungeIdentity, std::string> check_munge_credential(const std::string& credential,
                                                                 std::string_view purpose);

}  // namespace bursar
