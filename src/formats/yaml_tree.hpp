#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace bursar {

// YAML as plain values, with every scalar left as its text.
struct YamlNode {
  enum class Kind : std::uint8_t { null, scalar, list, mapping };
  struct Entry {
    std::string key;
    int line = 0;
    std::shared_ptr<YamlNode> value;
    bool asked_for = false;
    bool ignored = false;
  };

  Kind kind = Kind::null;
  int line = 0;
  std::string text;
  std::vector<std::shared_ptr<YamlNode>> items;
  std::vector<Entry> entries;
  std::map<std::string, std::size_t, std::less<>> places;  // Of the entries, by key.
  std::vector<std::string> known_keys;                     // What readers have asked this mapping for, to suggest.
};

// Refuses bad syntax, duplicate keys, several documents, and nesting or aliases without bound.
std::shared_ptr<YamlNode> parse_yaml_tree(std::string_view text, std::string_view file_name);

}  // namespace bursar
