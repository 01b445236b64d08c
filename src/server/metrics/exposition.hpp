#pragma once

// Prometheus's text format.

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace bursar {

using MetricLabels = std::vector<std::pair<std::string_view, std::string_view>>;

class Histogram {
 public:
  explicit Histogram(std::span<const double> bounds) : bounds_{bounds}, counts_(bounds.size() + 1) {}
  void observe(double value);

 private:
  friend class Exposition;

  std::span<const double> bounds_;     // Rising, and outliving this.
  std::vector<std::uint64_t> counts_;  // The last is of values above every bound.
  double sum_ = 0;
};

// Samples may be added in any order. Every name gets the prefix "bursar_".
class Exposition {
 public:
  // With no value there is no sample: that is how Prometheus spells "not measured".
  void gauge(std::string_view name, std::string_view help, const MetricLabels& labels, std::optional<double> value);
  void counter(std::string_view name, std::string_view help, const MetricLabels& labels, std::int64_t value);
  void histogram(std::string_view name, std::string_view help, const MetricLabels& labels, const Histogram& values);

  [[nodiscard]] std::string text() const;

 private:
  std::string& family(std::string_view name, std::string_view help, std::string_view type);

  std::map<std::string, std::string, std::less<>> families_;
};

}  // namespace bursar
