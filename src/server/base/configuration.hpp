#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "formats/yaml.hpp"

namespace bursar {

// One section of the configuration, as last read. Copies share it, and any thread may use them.
template <typename T>
class Setting {
 public:
  [[nodiscard]] std::shared_ptr<const T> get() const {
    const std::scoped_lock lock{shared_->mutex};
    return shared_->value;
  }
  std::shared_ptr<const T> operator->() const { return get(); }

 private:
  friend class Configuration;

  struct Shared {
    std::mutex mutex;
    std::shared_ptr<const T> value;
  };

  void set(std::shared_ptr<const T> value) const {
    const std::scoped_lock lock{shared_->mutex};
    shared_->value = std::move(value);
  }

  std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
};

// The YAML file, in which each feature reads top-level keys of its own. A key that nobody reads is refused.
class Configuration {
 public:
  explicit Configuration(std::filesystem::path file);  // Empty for no file.

  // Calls `convert` with the whole file, now and again on each reload. It must only check and convert, and throw
  // InputError: a reload takes effect only if every reader is content.
  template <typename Read>
  auto read(Read convert) {
    using Value = std::invoke_result_t<Read, const YamlSection&>;
    Setting<Value> setting;
    add([setting, convert = std::move(convert)](const YamlSection& root) -> Adopt {
      return [setting, value = std::make_shared<const Value>(convert(root))] { setting.set(value); };
    });
    return setting;
  }

  // The same for the mapping under one key, which is empty if the key is absent.
  template <typename Read>
  auto section(std::string key, Read convert) {
    return read([key = std::move(key), convert = std::move(convert)](const YamlSection& root) {
      return convert(root.section(key));
    });
  }

  void refuse_unknown_keys() const { root_.refuse_unknown_keys(); }
  void reload();                              // Changes nothing if it throws.
  [[nodiscard]] std::string refusal() const;  // Of the last reload, if it was refused. On any thread.

 private:
  using Adopt = std::function<void()>;
  using Reader = std::function<Adopt(const YamlSection&)>;

  void add(Reader reader);
  void read_again();

  std::filesystem::path file_;
  YamlSection root_;
  std::vector<Reader> readers_;
  Setting<std::string> refusal_;
};

}  // namespace bursar
