#pragma once

// What an attached client sends to a job's terminal: frames of a kind, a two-byte big-endian length and a body.
// What comes back is one line with the position at which the output starts, and then the output as it is. A position
// counts bytes from the start of the job's first run, so a client that returns misses nothing and repeats nothing.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace bursar {

inline constexpr std::string_view kTerminalProtocol = "bursar-terminal";

enum class FrameKind : char {
  keys = 'k',
  window = 'w',     // Rows and columns, two bytes each.
  show_from = 's',  // A position, in decimal. It starts the output: from there, or from the oldest that is kept.
};

struct TerminalFrame {
  FrameKind kind{};
  std::string body;  // At most 65,535 bytes.
};

inline std::string two_bytes(std::size_t number) {
  return {static_cast<char>(number >> 8U), static_cast<char>(number)};
}

inline std::uint16_t two_bytes_at(std::string_view bytes, std::size_t offset) {
  return static_cast<std::uint16_t>((static_cast<unsigned char>(bytes[offset]) * 256U) +
                                    static_cast<unsigned char>(bytes[offset + 1]));
}

inline std::string encode_frame(const TerminalFrame& frame) {
  return static_cast<char>(frame.kind) + two_bytes(frame.body.size()) + frame.body;
}

// Removes the first frame from `received`, if all of it has come.
inline std::optional<TerminalFrame> take_frame(std::string& received) {
  constexpr std::size_t kHead = 3;
  if (received.size() < kHead || received.size() < kHead + two_bytes_at(received, 1)) return std::nullopt;
  TerminalFrame frame{.kind = FrameKind{received[0]}, .body = received.substr(kHead, two_bytes_at(received, 1))};
  received.erase(0, kHead + frame.body.size());
  return frame;
}

}  // namespace bursar
