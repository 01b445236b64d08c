#pragma once

// Kinds of value that several sections of the configuration have.

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "formats/yaml.hpp"

namespace bursar {

// A list is a program and its arguments, and a single text is for the shell. Empty if the key is absent.
std::vector<std::string> configured_command(const YamlSection& section, std::string_view key);

// Leaves `period` as it is if the key is absent, and refuses less than a second.
void read_period(const YamlSection& section, std::string_view key, Duration& period);

// Whatever opens the file later would refuse it too, but could not say which line named it. Empty if the key is absent.
std::filesystem::path readable_file(const YamlSection& section, std::string_view key);

}  // namespace bursar
