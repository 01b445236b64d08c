#pragma once

#include <array>
#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/ssl/context.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <functional>
#include <memory>
#include <string_view>
#include <tuple>
#include <utility>

#include "server/http/wire.hpp"

// Asio is slow to compile: only http_server.cpp includes this.

namespace bursar {

using AnySocket = boost::asio::generic::stream_protocol::socket;

template <typename Socket>
class AsioWire : public Wire {
 public:
  explicit AsioWire(Socket socket) : socket_{std::move(socket)} {}

  void read(std::function<void(std::string_view)> done) override {
    socket_.async_read_some(boost::asio::buffer(buffer_),
                            [this, then = std::move(done)](boost::system::error_code /*error*/, std::size_t count) {
                              then({buffer_.data(), count});
                            });
  }

  void write(std::string_view bytes, std::function<void(std::size_t)> done) override {
    socket_.async_write_some(
        boost::asio::buffer(bytes.data(), bytes.size()),
        [then = std::move(done)](boost::system::error_code error, std::size_t count) { then(error ? 0 : count); });
  }

  void finish_writing() override { ::shutdown(socket_.lowest_layer().native_handle(), SHUT_WR); }

  void close() override {
    boost::system::error_code ignored;
    std::ignore = socket_.lowest_layer().close(ignored);
  }

 protected:
  Socket& socket() { return socket_; }

 private:
  Socket socket_;
  std::array<char, 8192> buffer_{};
};

// The handshake is part of the first read, so the deadline for a request covers it too.
class TlsWire : public AsioWire<boost::asio::ssl::stream<AnySocket>> {
 public:
  TlsWire(AnySocket socket, boost::asio::ssl::context& context) : AsioWire{{std::move(socket), context}} {}

  void read(std::function<void(std::string_view)> done) override {
    if (std::exchange(greeted_, true)) {
      AsioWire::read(std::move(done));
      return;
    }
    socket().async_handshake(boost::asio::ssl::stream_base::server,
                             [this, then = std::move(done)](boost::system::error_code error) {
                               if (error) {
                                 then({});
                               } else {
                                 read(then);
                               }
                             });
  }

 private:
  bool greeted_ = false;
};

}  // namespace bursar
