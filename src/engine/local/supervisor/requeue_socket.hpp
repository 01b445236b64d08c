#pragma once

#include <sys/types.h>

#include <string>

#include "os/fd.hpp"

namespace bursar {

// Where a job's `scontrol requeue` sends a datagram. It needs no server, so it also works while the machine shuts down.
class RequeueSocket {
 public:
  explicit RequeueSocket(uid_t owner);

  [[nodiscard]] int fd() const { return socket_.get(); }
  [[nodiscard]] std::string name() const;  // In the abstract namespace.
  [[nodiscard]] bool asked() const;        // By the job's owner, since the last call.

 private:
  uid_t owner_;
  Fd socket_;
};

}  // namespace bursar
