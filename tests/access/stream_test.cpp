#include <gmock/gmock.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <chrono>
#include <filesystem>
#include <functional>
#include <future>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <utility>

#include "os/fd.hpp"
#include "server/http/http_server.hpp"

namespace bursar {
namespace {

using testing::EndsWith;
using testing::StartsWith;

// A real server on a real socket, whose one request is answered from the test's thread.
class OneRequest : public testing::Test {
 protected:
  Reply ask(const std::string& more = "") {
    const auto path = std::filesystem::temp_directory_path() / ("bursar-stream-" + std::to_string(::getpid()));
    server.listen(path);
    server.start();
    sockaddr_un address{.sun_family = AF_UNIX};
    path.native().copy(address.sun_path, sizeof address.sun_path - 1);
    EXPECT_EQ(::connect(peer.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
    write_all(peer.get(), "GET / HTTP/1.1\r\n\r\n" + more);
    return std::exchange(asked, {}).get();
  }

  static bool happens(std::promise<void>& event) {
    return event.get_future().wait_for(std::chrono::minutes{1}) == std::future_status::ready;
  }

  std::promise<void> closed;
  std::optional<std::promise<Reply>> asking{std::in_place};
  std::future<Reply> asked = asking->get_future();
  std::function<void(const Reply&)> in_handler = [](const Reply& /*reply*/) {};
  HttpServer server{[this](const Request& /*request*/, const Reply& reply) {
                      in_handler(reply);
                      std::exchange(asking, {})->set_value(reply);
                    },
                    HttpLimits{}};
  Fd peer{::socket(AF_UNIX, SOCK_STREAM, 0)};
};

TEST_F(OneRequest, IsToldToRetryWhenItsReplyIsDropped) {
  ask();
  EXPECT_THAT(read_all(peer.get(), 12), "HTTP/1.1 503");
}

TEST_F(OneRequest, CanBeAnsweredAfterTheServerHasStopped) {
  const Reply reply = ask();
  server.stop();
  EXPECT_TRUE(reply.abandoned());
  reply.send(text_response("too late"));
  EXPECT_EQ(read_all(peer.get()), "");
}

TEST_F(OneRequest, GetsAStreamInChunksThatEndsWhenItIsClosed) {
  const auto stream = ask().stream("text/plain");
  stream->write("one");
  stream->write("");
  stream->write("0123456789abcdef");
  stream->close();
  EXPECT_THAT(read_all(peer.get()), EndsWith("\r\n\r\n3\r\none\r\n10\r\n0123456789abcdef\r\n0\r\n\r\n"));
}

TEST_F(OneRequest, LosesNothingThatAnotherThreadWritesWhileItsHandlerRuns) {
  std::shared_ptr<Stream> stream;
  in_handler = [&stream](const Reply& reply) {
    stream = reply.stream("text/plain");
    std::thread{[&stream] { stream->write("first"); }}.join();
  };
  ask();
  stream->close();
  EXPECT_THAT(read_all(peer.get()), testing::HasSubstr("first"));
}

TEST_F(OneRequest, HoldsAWriterBackUntilItHasRead) {
  constexpr std::size_t kBytes = 4'000'000;
  const auto stream = ask().stream("text/plain");
  EXPECT_FALSE(stream->write(std::string(kBytes, 'x')));
  stream->on_drained([stream] { stream->close(); });
  EXPECT_FALSE(stream->closed());
  EXPECT_GT(read_all(peer.get()).size(), kBytes);
}

TEST_F(OneRequest, HasNotDrainedBeforeAnythingIsWritten) {
  const auto stream = ask("typed early").upgrade("echo");
  stream->on_drained([stream] { stream->close(); });
  stream->on_input([stream](std::string_view input) { stream->write(std::string{input}); });
  EXPECT_THAT(read_all(peer.get()), EndsWith("typed early"));
}

TEST_F(OneRequest, IsDisconnectedWhenItFallsFarBehind) {
  const auto stream = ask().stream("text/plain");
  stream->on_closed([this] { closed.set_value(); });
  for (int chunk = 0; chunk < 20; ++chunk) stream->write(std::string(1'000'000, 'x'));
  EXPECT_TRUE(happens(closed));
}

TEST_F(OneRequest, IsMissedWhenItLeavesAQuietStream) {
  const auto stream = ask().stream("text/plain");
  stream->on_closed([this] { closed.set_value(); });
  peer.reset();
  EXPECT_TRUE(happens(closed));
  EXPECT_FALSE(stream->write("anyone there?"));
}

TEST_F(OneRequest, LosesNoInputThatCameBeforeItsUpgrade) {
  const auto stream = ask("typed early").upgrade("echo");
  stream->on_input([stream](std::string_view input) {
    stream->write(std::string{input});
    stream->close();
  });
  EXPECT_THAT(read_all(peer.get()), testing::AllOf(StartsWith("HTTP/1.1 101"), EndsWith("\r\n\r\ntyped early")));
}

}  // namespace
}  // namespace bursar
