#pragma once

// A job runs as its owner, in their folders, on any machine. So the machines must agree on both.

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "os/user.hpp"

namespace bursar::setup {

inline constexpr std::size_t kMostHomesTried = 50;

// The accounts that can log in, and those that are named: a directory service may not list its own.
std::vector<UnixUser> people_here(std::span<const std::string> named);

// An empty file in each one's home for as long as this lives, which another machine can look for.
class HomeProbes {
 public:
  explicit HomeProbes(std::span<const UnixUser> people);
  HomeProbes(const HomeProbes&) = delete;
  HomeProbes& operator=(const HomeProbes&) = delete;
  ~HomeProbes();

  [[nodiscard]] const std::string& id() const { return id_; }  // Digits.

 private:
  std::string id_;
  std::vector<UnixUser> people_;
};

// Empty if they have no home here.
std::optional<bool> sees_probe(const UnixUser& person, std::string_view id);

}  // namespace bursar::setup
