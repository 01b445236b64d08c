#include "server/utilization/readings.hpp"

#include <fmt/core.h>

#include <charconv>

#include "formats/json.hpp"
#include "formats/text.hpp"
#include "formats/text_source.hpp"
#include "net/web_client.hpp"

namespace bursar {
namespace {

template <typename Number>
std::optional<Number> number_written(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc{} && end == text.end() ? std::optional{number} : std::nullopt;
}

// Prometheus renames the exporter's labels when the scrape sets the same ones for the exporter's own pod.
std::string pod_in(const JsonFields& labels) {
  for (const std::string prefix : {"exported_", ""}) {
    const auto space = labels.text(prefix + "namespace");
    const auto pod = labels.text(prefix + "pod");
    if (space && pod) return *space + '/' + *pod;
  }
  return "";
}

std::optional<GpuReading> reading_in(const JsonFields& series, const PrometheusSource& source) {
  const json::value* value = series.find("value");  // [time, "number"]
  if (value == nullptr || !value->is_array() || value->get_array().size() != 2 || !value->at(1).is_string()) {
    throw InputError{"the query must give an instant vector"};
  }
  const double percent = number_written<double>(value->at(1).get_string()).value_or(-1);
  const bool known = percent >= 0 && percent <= 100;  // DCGM has huge numbers for "unknown", and PromQL has NaN.
  if (!known) return std::nullopt;
  const JsonFields labels = series.required(&JsonFields::object, "metric");
  // dcgm-exporter has called it both Hostname and hostname.
  const auto host = labels.text(source.node_label);
  const std::string gpu = labels.text(source.gpu_label).value_or("");  // "3", or a device file's name: "nvidia3".
  constexpr std::string_view kDevice = "nvidia";
  return GpuReading{.host = host ? *host : labels.text(lowercase(source.node_label)).value_or(""),
                    .gpu = number_written<int>(gpu.substr(gpu.starts_with(kDevice) ? kDevice.size() : 0)),
                    .pod = pod_in(labels),
                    .utilization = percent / 100,
                    .cluster = source.cluster};
}

std::vector<GpuReading> query_prometheus(const PrometheusSource& source, const std::stop_token& stop) {
  WebRequest request{.url = source.url + "/api/v1/query?query=" + url_escape(source.query), .stop = stop};
  if (!source.token_file.empty()) {
    request.headers.push_back(fmt::format("Authorization: Bearer {}", trimmed(read_text_file(source.token_file))));
  }
  const auto reply = WebClient{{.authority = source.authority}}.send(request);
  if (!reply) throw InputError{reply.error()};
  if (!reply->body.starts_with('{')) throw InputError{fmt::format("it answers {}, and not in JSON", reply->status)};
  const json::value answer = parse_json(reply->body);
  const JsonFields fields{answer};
  if (!reply->ok()) throw InputError{fields.text("error").value_or(fmt::format("it answers {}", reply->status))};

  std::vector<GpuReading> readings;
  for (const JsonFields& series : fields.required(&JsonFields::object, "data").objects("result")) {
    if (auto reading = reading_in(series, source)) readings.push_back(std::move(*reading));
  }
  if (readings.empty()) throw InputError{fmt::format("{} gives no value from 0 to 100", in_quotes(source.query))};
  return readings;
}

}  // namespace

Readings read_nvml(GpuAccess& gpus, const std::string& cluster, const std::string& node) {
  const auto nvml = gpus.nvml();
  if (!nvml) return std::unexpected{nvml.error()};
  std::vector<GpuReading> readings;
  for (int gpu = 0; gpu < (*nvml)->count(); ++gpu) {
    if (const auto busy = (*nvml)->utilization(gpu))
      readings.push_back({.host = node, .gpu = gpu, .utilization = *busy, .cluster = cluster});
  }
  return readings;
}

Readings read_prometheus(const PrometheusSource& source, const std::stop_token& stop) {
  try {
    return query_prometheus(source, stop);
  } catch (const std::exception& failure) {
    return std::unexpected{fmt::format("Prometheus: {}; check utilization.prometheus", failure.what())};
  }
}

}  // namespace bursar
