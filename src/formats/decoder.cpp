#include "formats/decoder.hpp"

#include <fmt/format.h>
#include <unicode/ucnv.h>
#include <unicode/ucsdet.h>
#include <unicode/ustring.h>

#include <array>
#include <span>
#include <stdexcept>

#include "formats/input_error.hpp"
#include "os/shared_library.hpp"

namespace bursar {
namespace {

constexpr const char* kLibicu = "libicui18n.so." U_ICU_VERSION_SHORT;  // It brings libicuuc.

BURSAR_LOAD_ON_USE(kLibicu, u_errorName);
BURSAR_LOAD_ON_USE(kLibicu, u_strToUTF8);
BURSAR_LOAD_ON_USE(kLibicu, ucnv_close);
BURSAR_LOAD_ON_USE(kLibicu, ucnv_open);
BURSAR_LOAD_ON_USE(kLibicu, ucnv_toUnicode);
BURSAR_LOAD_ON_USE(kLibicu, ucsdet_close);
BURSAR_LOAD_ON_USE(kLibicu, ucsdet_detectAll);
BURSAR_LOAD_ON_USE(kLibicu, ucsdet_getConfidence);
BURSAR_LOAD_ON_USE(kLibicu, ucsdet_getName);
BURSAR_LOAD_ON_USE(kLibicu, ucsdet_open);
BURSAR_LOAD_ON_USE(kLibicu, ucsdet_setText);

struct Encoding {
  std::string_view detected_as;
  const char* converter;
  int least_confidence;  // ICU gives UTF-16 a 10 for any bytes at all.
};

// The first that ICU finds likely. Among all that it knows, a short Western file may pass for Polish or Chinese.
constexpr auto kEncodings = std::to_array<Encoding>({
    {"UTF-16LE", "UTF-16LE", 11},
    {"UTF-16BE", "UTF-16BE", 11},
    {"UTF-8", "UTF-8", 1},  // With a stray byte, as where sacct has cut a name short.
    {"windows-1252", "windows-1252", 1},
    {"ISO-8859-1", "windows-1252", 1},  // Its superset, for a euro sign beyond the sample.
});

UConverter* converter_for(std::string_view sample, std::string_view file_name) {
  UErrorCode status = U_ZERO_ERROR;
  const std::unique_ptr<UCharsetDetector, decltype(ucsdet_close)> detector{ucsdet_open(&status), ucsdet_close};
  ucsdet_setText(detector.get(), sample.data(), static_cast<std::int32_t>(sample.size()), &status);
  std::int32_t count = 0;
  const UCharsetMatch** matches = ucsdet_detectAll(detector.get(), &count, &status);
  for (const Encoding& known : kEncodings) {
    for (const UCharsetMatch* match : std::span{matches, static_cast<std::size_t>(count)}) {
      if (known.detected_as != ucsdet_getName(match, &status)) continue;
      if (ucsdet_getConfidence(match, &status) >= known.least_confidence) return ucnv_open(known.converter, &status);
    }
  }
  throw InputError(fmt::format("cannot tell the encoding of {}; save it as UTF-8", file_name));
}

}  // namespace

Decoder::Decoder(std::string_view sample, std::string_view file_name)
    : converter_{converter_for(sample, file_name), ucnv_close} {}

std::string Decoder::decode(std::string_view bytes) {
  constexpr std::size_t kMostHeldBack = 4;  // The bytes of a character that the last piece cut.
  std::u16string units(bytes.size() + kMostHeldBack, u'\0');
  char16_t* written = units.data();
  const char* read = bytes.data();
  UErrorCode status = U_ZERO_ERROR;
  ucnv_toUnicode(converter_.get(), &written, units.data() + units.size(), &read, bytes.end(), nullptr, 0, &status);
  constexpr std::size_t kMostBytesOfUnit = 3;
  std::string text(units.size() * kMostBytesOfUnit, '\0');
  std::int32_t length = 0;
  u_strToUTF8(text.data(), static_cast<std::int32_t>(text.size()), &length, units.data(),
              static_cast<std::int32_t>(written - units.data()), &status);
  if (U_FAILURE(status) != 0) throw std::runtime_error(fmt::format("cannot decode text: {}", u_errorName(status)));
  text.resize(length);
  return text;
}

}  // namespace bursar
