#include "server/metrics/exposition.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <ranges>

namespace bursar {
namespace {

std::string sample_number(double value) { return std::isinf(value) ? "+Inf" : fmt::format("{}", value); }

void append_sample(std::string& text, std::string_view name, const MetricLabels& labels, double value) {
  text.append("bursar_").append(name);
  for (char separator = '{'; const auto& [label, content] : labels) {
    text.append(1, std::exchange(separator, ',')).append(label).append("=\"");
    for (const char letter : content) {
      if (letter == '"' || letter == '\\' || letter == '\n') text += '\\';
      text += letter == '\n' ? 'n' : letter;
    }
    text += '"';
  }
  text.append(labels.empty() ? " " : "} ").append(sample_number(value)).append("\n");
}

}  // namespace

void Histogram::observe(double value) {
  ++counts_[static_cast<std::size_t>(std::ranges::lower_bound(bounds_, value) - bounds_.begin())];
  sum_ += value;
}

std::string& Exposition::family(std::string_view name, std::string_view help, std::string_view type) {
  if (const auto found = families_.find(name); found != families_.end()) return found->second;
  const std::string head = fmt::format("# HELP bursar_{0} {1}\n# TYPE bursar_{0} {2}\n", name, help, type);
  return families_.emplace(name, head).first->second;
}

void Exposition::gauge(std::string_view name, std::string_view help, const MetricLabels& labels,
                       std::optional<double> value) {
  if (value) append_sample(family(name, help, "gauge"), name, labels, *value);
}

void Exposition::counter(std::string_view name, std::string_view help, const MetricLabels& labels, std::int64_t value) {
  append_sample(family(name, help, "counter"), name, labels, static_cast<double>(value));
}

void Exposition::histogram(std::string_view name, std::string_view help, const MetricLabels& labels,
                           const Histogram& values) {
  std::string& text = family(name, help, "histogram");
  double count = 0;
  for (std::size_t bucket = 0; bucket < values.counts_.size(); ++bucket) {
    const std::string bound = sample_number(bucket < values.bounds_.size() ? values.bounds_[bucket] : HUGE_VAL);
    MetricLabels with_bound = labels;
    with_bound.emplace_back("le", bound);
    count += static_cast<double>(values.counts_[bucket]);
    append_sample(text, fmt::format("{}_bucket", name), with_bound, count);
  }
  append_sample(text, fmt::format("{}_sum", name), labels, values.sum_);
  append_sample(text, fmt::format("{}_count", name), labels, count);
}

std::string Exposition::text() const {
  std::string text;
  for (const std::string& samples : families_ | std::views::values) text += samples;
  return text;
}

}  // namespace bursar
