// The setting for the compression of matrices between a client and a server.
#pragma once

#include <array>
#include <cstdint>

#include "sparsewire/names.h"

namespace sparsewire {

// kAuto compresses except on loopback, for small transfers and for incompressible dense values.
enum class Compression : uint8_t { kAuto, kOn, kOff };

template <>
struct Names<Compression> {
  static constexpr const char* kTypeName = "compression";
  static constexpr std::array kNames = {"auto", "on", "off"};
};

}  // namespace sparsewire
