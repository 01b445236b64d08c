#include "formats/yaml_tree.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <map>
#include <sstream>
#include <utility>

#include "formats/input_error.hpp"
#include "formats/text.hpp"

namespace bursar {
namespace {

constexpr std::size_t kDeepestYaml = 32;
constexpr std::size_t kMostYamlNodes = 100'000;

using NodePointer = std::shared_ptr<YamlNode>;

// Builds from the parser's events: yaml-cpp's own tree would accept a key twice.
class TreeBuilder : public YAML::EventHandler {
 public:
  explicit TreeBuilder(std::string_view file_name) : file_name_(file_name) {}

  [[nodiscard]] NodePointer root() const { return root_; }

  void OnDocumentStart(const YAML::Mark& /*mark*/) override {
    if (++documents_ > kDeepestYaml) refuse(line_, "this is not YAML that can be read; check the punctuation here");
  }
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    close(made(YamlNode::Kind::null, mark), anchor);
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchored_.find(anchor);
    if (found == anchored_.end()) refuse(mark.line + 1, "an alias cannot stand inside its own anchor; write it out");
    line_ = mark.line + 1;
    close(copy_of(*found->second, open_.size()), YAML::NullAnchor);
  }

  void OnScalar(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                const std::string& value) override {
    const NodePointer node = made(YamlNode::Kind::scalar, mark);
    node->text = value;
    close(node, anchor);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(made(YamlNode::Kind::list, mark), anchor);
  }
  void OnSequenceEnd() override { close_innermost(); }

  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(made(YamlNode::Kind::mapping, mark), anchor);
  }
  void OnMapEnd() override {
    merge_inherited(*open_.back().node);
    close_innermost();
  }

  [[noreturn]] void refuse(int line, std::string_view message) const {
    throw InputError(fmt::format("{}:{}: {}", file_name_, line, message));
  }

 private:
  struct Open {
    NodePointer node;
    YAML::anchor_t anchor = YAML::NullAnchor;
    NodePointer key;  // Waiting for its value.
  };

  NodePointer made(YamlNode::Kind kind, const YAML::Mark& mark) {
    line_ = mark.line + 1;
    count_node(open_.size());
    return std::make_shared<YamlNode>(YamlNode{.kind = kind, .line = line_});
  }

  void count_node(std::size_t depth) {
    if (++nodes_ > kMostYamlNodes)
      refuse(line_, fmt::format("the file has over {} values; shorten it", kMostYamlNodes));
    if (depth > kDeepestYaml) refuse(line_, fmt::format("this nests over {} levels deep; flatten it", kDeepestYaml));
  }

  NodePointer copy_of(const YamlNode& original, std::size_t depth) {  // NOLINT(misc-no-recursion): depth is bounded.
    count_node(depth);
    auto copy = std::make_shared<YamlNode>(original);
    for (NodePointer& item : copy->items) item = copy_of(*item, depth + 1);
    for (YamlNode::Entry& entry : copy->entries) entry.value = copy_of(*entry.value, depth + 1);
    return copy;
  }

  void open(NodePointer node, YAML::anchor_t anchor) { open_.push_back({.node = std::move(node), .anchor = anchor}); }

  void close_innermost() {
    const Open innermost = open_.back();
    open_.pop_back();
    close(innermost.node, innermost.anchor);
  }

  void close(const NodePointer& node, YAML::anchor_t anchor) {
    if (anchor != YAML::NullAnchor) anchored_[anchor] = node;
    if (open_.empty()) {
      if (node->kind == YamlNode::Kind::null) return;
      if (root_) refuse(node->line, "a second document starts here; join the two, without '---'");
      root_ = node;
    } else if (Open& parent = open_.back(); parent.node->kind == YamlNode::Kind::list) {
      parent.node->items.push_back(node);
    } else if (!parent.key) {
      if (node->kind != YamlNode::Kind::scalar) refuse(node->line, "a key must be a plain name; write 'name: value'");
      parent.key = node;
    } else {
      add_entry(*parent.node, *std::exchange(parent.key, nullptr), node);
    }
  }

  void add_entry(YamlNode& mapping, const YamlNode& key, const NodePointer& value) const {
    const auto [place, is_new] = mapping.places.emplace(key.text, mapping.entries.size());
    if (!is_new) {
      const int earlier = mapping.entries[place->second].line;
      refuse(key.line, fmt::format("{} is already set on line {}; keep one", in_quotes(key.text), earlier));
    }
    mapping.entries.push_back({.key = key.text, .line = key.line, .value = value});
  }

  // "<<: *anchor" brings in the keys that the mapping does not set itself.
  static void merge_inherited(YamlNode& mapping) {
    const auto merge = std::ranges::find(mapping.entries, "<<", &YamlNode::Entry::key);
    if (merge == mapping.entries.end() || merge->value->kind != YamlNode::Kind::mapping) return;
    const NodePointer inherited = merge->value;
    mapping.entries.erase(merge);
    std::vector<YamlNode::Entry> all = std::exchange(mapping.entries, {});
    all.insert(all.end(), inherited->entries.begin(), inherited->entries.end());
    mapping.places.clear();
    for (YamlNode::Entry& entry : all) {
      if (mapping.places.emplace(entry.key, mapping.entries.size()).second) mapping.entries.push_back(std::move(entry));
    }
  }

  std::string file_name_;
  NodePointer root_;
  std::vector<Open> open_;
  std::map<YAML::anchor_t, NodePointer> anchored_;
  std::size_t nodes_ = 0;
  std::size_t documents_ = 0;
  int line_ = 1;
};

// Without what comes along when YAML is copied from a page: the fences around it, and no-break spaces.
std::string without_page_marks(std::string_view text) {
  std::vector<std::string_view> lines = split(text, '\n');
  std::ranges::replace_if(lines, [](std::string_view line) { return line.starts_with("```"); }, "");
  return without_no_break_spaces(fmt::to_string(fmt::join(lines, "\n")));
}

bool is_indented_by_tab(std::string_view text, int line) {
  const std::vector<std::string_view> lines = split(text, '\n');
  if (line < 1 || line > std::ssize(lines)) return false;
  const std::string_view written = lines[static_cast<std::size_t>(line - 1)];
  return written.substr(0, written.find_first_not_of(" \t")).contains('\t');
}

}  // namespace

std::shared_ptr<YamlNode> parse_yaml_tree(std::string_view text, std::string_view file_name) {
  std::istringstream stream{without_page_marks(text)};
  TreeBuilder builder{file_name};
  try {
    YAML::Parser parser{stream};
    while (parser.HandleNextDocument(builder)) {
    }
  } catch (const YAML::Exception& error) {
    if (is_indented_by_tab(text, error.mark.line + 1)) {
      builder.refuse(error.mark.line + 1, "YAML cannot be indented with tabs; use spaces");
    }
    builder.refuse(error.mark.line + 1, fmt::format("this is not valid YAML ({}); check the indentation and quotes",
                                                    terminal_safe(error.msg)));
  }
  return builder.root() ? builder.root() : std::make_shared<YamlNode>();
}

}  // namespace bursar
