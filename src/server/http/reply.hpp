#pragma once

#include <boost/json/value.hpp>
#include <chrono>
#include <exception>
#include <functional>
#include <memory>
#include <string>
#include <utility>

#include "server/http/response.hpp"
#include "server/http/stream.hpp"

namespace bursar {

// Who made a request and when, for those that are carried out later than their caller was checked.
struct RequestOrigin {
  std::string person;
  std::string token_id;  // If that was the proof.
  std::chrono::steady_clock::time_point arrived;
};

// The way back to one request's caller. Copy it to any thread and answer when ready: the first answer counts.
// If the last copy goes without an answer, the caller gets 503.
class Reply {
 public:
  // The transport's end.
  class Sink {
   public:
    Sink() = default;
    Sink(const Sink&) = delete;
    Sink& operator=(const Sink&) = delete;
    virtual ~Sink() = default;

    virtual void send(Response response) = 0;
    virtual std::shared_ptr<Stream> stream(Response head) = 0;
    virtual std::shared_ptr<Stream> upgrade(std::string protocol) = 0;
    [[nodiscard]] virtual bool abandoned() const = 0;
    virtual void only_while(const std::function<bool()>& /*allowed*/) {}
  };

  explicit Reply(std::shared_ptr<Sink> sink) : sink_{std::move(sink)} {}

  [[nodiscard]] Reply from(RequestOrigin origin) const {
    Reply reply = *this;
    reply.origin_ = std::make_shared<const RequestOrigin>(std::move(origin));
    return reply;
  }
  [[nodiscard]] const RequestOrigin* origin() const {
    return origin_.get();
  }  // Null unless it came through the router.

  void send(Response response) const { sink_->send(std::move(response)); }
  void json(const boost::json::value& body, HttpStatus status = HttpStatus::ok) const {
    send(json_response(body, status));
  }
  void fail(const std::exception_ptr& error) const { send(problem_response(error)); }

  // Runs `work`, and answers with a problem if it throws.
  template <typename Work>
  void guard(const Work& work) const {
    try {
      work();
    } catch (...) {
      fail(std::current_exception());
    }
  }

  // Answers 200 now, and sends the body in chunks.
  [[nodiscard]] std::shared_ptr<Stream> stream(std::string content_type, NamedValues headers = {}) const {
    return sink_->stream({.content_type = std::move(content_type), .headers = std::move(headers)});
  }

  // Answers 101, after which raw bytes flow both ways.
  [[nodiscard]] std::shared_ptr<Stream> upgrade(std::string protocol) const {
    return sink_->upgrade(std::move(protocol));
  }

  // The same with no answer, for a request that passes through: what follows its head is read and written as it is.
  [[nodiscard]] std::shared_ptr<Stream> take_over() const { return sink_->upgrade({}); }

  // Whether the caller has hung up, so that a long wait on their behalf can be dropped.
  [[nodiscard]] bool abandoned() const { return sink_->abandoned(); }

  // On the HTTP thread, where `allowed` is also asked. Once it says no, the connection is closed.
  void only_while(const std::function<bool()>& allowed) const { sink_->only_while(allowed); }

 private:
  std::shared_ptr<Sink> sink_;
  std::shared_ptr<const RequestOrigin> origin_;
};

}  // namespace bursar
