#pragma once

#include <sys/types.h>

#include <boost/json/object.hpp>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "server/http/caller.hpp"

namespace bursar {

using NamedValues = std::vector<std::pair<std::string, std::string>>;

// The other end of a connection.
struct Peer {
  std::optional<uid_t> uid;  // Known on the Unix socket, as is the group.
  std::optional<gid_t> gid;
  std::string address;  // Known over TCP.
  bool encrypted = false;

  [[nodiscard]] std::string name() const { return uid ? "uid " + std::to_string(*uid) : address; }
};

// A plain value: copy it into work that answers later. Accessors throw InputError, which answers 400.
struct Request {
  std::string method;
  std::string target;                 // The path and query as they were sent.
  std::vector<std::string> segments;  // Of the path, decoded.
  NamedValues parameters;             // What the route's {placeholders} matched.
  NamedValues query_values;           // Decoded, in order.
  NamedValues headers;                // Names in lower case.
  std::string body;
  Peer peer;
  Caller caller;

  [[nodiscard]] std::string path() const;
  [[nodiscard]] const std::string& parameter(std::string_view name) const;
  [[nodiscard]] std::int64_t integer_parameter(std::string_view name) const;

  [[nodiscard]] std::optional<std::string> query(std::string_view name) const;
  [[nodiscard]] std::optional<std::int64_t> integer_query(std::string_view name) const;
  [[nodiscard]] bool flag(std::string_view name) const;  // ?all, ?all=true or ?all=1

  [[nodiscard]] std::optional<std::string> header(std::string_view lower_case_name) const;

  // Parses the body, which must be a JSON object. No body is an empty object.
  [[nodiscard]] boost::json::object json() const;
  void refuse_body() const;  // For a change that takes no fields, where {"dry_run": true} must not be ignored.
};

// Reads a whole number from a path or a query. The error names it.
std::int64_t named_integer(std::string_view name, std::string_view text);

}  // namespace bursar
