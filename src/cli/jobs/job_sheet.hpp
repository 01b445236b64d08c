#pragma once

#include <map>
#include <string>
#include <vector>

#include "formats/json.hpp"

namespace bursar {

// Jobs as CSV: the API's own fields and values, and then a column for each label.
class JobSheet {
 public:
  void add(const JsonFields& job);
  [[nodiscard]] std::string text() const;

 private:
  struct Line {
    std::string fields;
    std::map<std::string, std::string> labels;
  };

  [[nodiscard]] std::vector<std::string> label_columns() const;

  std::vector<Line> lines_;
};

}  // namespace bursar
