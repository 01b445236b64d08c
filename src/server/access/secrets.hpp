#pragma once

#include <string>
#include <string_view>

namespace bursar {

// 256 random bits, after a prefix that lets a scanner recognise one that has leaked.
std::string new_secret();

// SHA-256, in hex. A secret is too random to guess from its hash, so it needs neither a salt nor a slow hash.
std::string hash_of_secret(std::string_view secret);

}  // namespace bursar
