#include "os/shared_library.hpp"

#include <gmock/gmock.h>

#include <stdexcept>

namespace bursar {
namespace {

TEST(SharedLibrary, OneThatIsMissingIsNamed) {
  EXPECT_THAT([] { library_symbol("libbursar-absent.so.1", "anything"); },
              testing::ThrowsMessage<std::runtime_error>(testing::HasSubstr("needs libbursar-absent.so.1")));
}

}  // namespace
}  // namespace bursar
