#include "server/base/configuration.hpp"

namespace bursar {

Configuration::Configuration(std::filesystem::path file)
    : file_{std::move(file)}, root_{file_.empty() ? YamlSection{} : YamlSection::read_file(file_)} {}

void Configuration::add(Reader reader) {
  reader(root_)();
  readers_.push_back(std::move(reader));
}

void Configuration::reload() {
  try {
    read_again();
  } catch (const std::exception& error) {
    refusal_.set(std::make_shared<const std::string>(error.what()));
    throw;
  }
  refusal_.set(nullptr);
}

std::string Configuration::refusal() const {
  const auto cause = refusal_.get();
  return cause ? *cause : "";
}

void Configuration::read_again() {
  if (file_.empty()) return;
  const YamlSection root = YamlSection::read_file(file_);
  std::vector<Adopt> changes;
  changes.reserve(readers_.size());
  for (const Reader& reader : readers_) changes.push_back(reader(root));
  root.refuse_unknown_keys();
  for (const Adopt& adopt : changes) adopt();
}

}  // namespace bursar
