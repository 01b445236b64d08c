#pragma once

#include <cstddef>
#include <functional>
#include <string_view>

namespace bursar {

// A connected socket, plain or encrypted. Callbacks run later, on the HTTP thread.
class Wire {
 public:
  Wire() = default;
  Wire(const Wire&) = delete;
  Wire& operator=(const Wire&) = delete;
  virtual ~Wire() = default;

  // Gives no bytes when the peer has gone.
  virtual void read(std::function<void(std::string_view)> done) = 0;

  // Gives how many of the bytes were sent: none when the peer has gone.
  virtual void write(std::string_view bytes, std::function<void(std::size_t)> done) = 0;

  virtual void finish_writing() = 0;
  virtual void close() = 0;
};

// Runs work on the HTTP thread, in order, from any thread. Once the server has stopped, it drops the work.
using PostToHttpThread = std::function<void(std::function<void()>)>;

}  // namespace bursar
