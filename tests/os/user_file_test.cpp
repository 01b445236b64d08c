#include "os/user_file.hpp"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/stat.h>
#include <unistd.h>

namespace bursar {
namespace {

std::expected<std::string, std::error_code> read_as(const Credentials& reader, const std::filesystem::path& path,
                                                    std::uint64_t offset, std::size_t limit) {
  const auto file = open_as(reader, path);
  if (!file) return std::unexpected{file.error()};
  return read_at(file->get(), offset, limit);
}

namespace fs = std::filesystem;

class UserFile : public testing::Test {
 protected:
  void SetUp() override {
    if (::geteuid() != 0) GTEST_SKIP() << "needs root";
    fs::create_directory(folder);
    fs::permissions(folder, fs::perms{0755});
  }
  void TearDown() override { fs::remove_all(folder); }

  [[nodiscard]] fs::path file_with_mode(const char* name, fs::perms mode) const {
    write_all(open_file(folder / name, O_WRONLY | O_CREAT).get(), "0123456789");
    fs::permissions(folder / name, mode);
    return folder / name;
  }

  fs::path folder = fs::temp_directory_path() / ("bursar-user-file-" + std::to_string(::getpid()));
  Credentials stranger{.uid = 54321, .gid = 54321};
};

TEST_F(UserFile, ReadsWhatTheUserMayRead) {
  EXPECT_EQ(read_as(stranger, file_with_mode("open", fs::perms{0644}), 2, 3).value(), "234");
  EXPECT_EQ(read_as(stranger, folder / "missing", 0, 3).error(), std::errc::no_such_file_or_directory);
}

TEST_F(UserFile, ALinkLendsNoneOfRootsRights) {
  fs::create_symlink(file_with_mode("private", fs::perms{0640}), folder / "link");
  EXPECT_EQ(read_as(stranger, folder / "link", 0, 10).error(), std::errc::permission_denied);
}

TEST_F(UserFile, RefusesAPipeWithoutWaitingForIt) {
  ASSERT_EQ(::mkfifo((folder / "pipe").c_str(), 0644), 0);
  fs::permissions(folder / "pipe", fs::perms{0644});
  EXPECT_EQ(read_as(stranger, folder / "pipe", 0, 10).error(), std::errc::invalid_argument);
}

TEST(UnixUsers, AreFoundByNameAndByUid) {
  EXPECT_EQ(user_named("root").value_or(UnixUser{.uid = 1}).uid, 0U);
  EXPECT_EQ(user_with_uid(0).value_or(UnixUser{}).name, "root");
  EXPECT_EQ(group_named("root"), 0U);
  EXPECT_FALSE(user_named(std::string{"root\0x", 6}));
}

}  // namespace
}  // namespace bursar
