#pragma once

#include <memory>
#include <string>
#include <string_view>

struct UConverter;

namespace bursar {

// Turns a file that is not UTF-8 into UTF-8, piece by piece. ICU tells its encoding and converts it.
class Decoder {
 public:
  Decoder(std::string_view sample, std::string_view file_name);  // Throws InputError.

  std::string decode(std::string_view bytes);  // A piece may end inside a character.

 private:
  std::shared_ptr<UConverter> converter_;
};

}  // namespace bursar
