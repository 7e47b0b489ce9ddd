// A pseudorandom generator whose output, unlike that of the distributions in <random>, is the same
// on every platform.
#pragma once

#include <cstdint>

namespace sparsewire {

// SplitMix64 (Steele, Lea and Flood, 2014). Seeding costs two mixing steps, so each matrix row can
// use its own stream, independently of earlier rows.
class Random {
 public:
  Random(uint64_t seed, uint64_t stream) : state_(Mix(Mix(seed + kGamma) + stream)) {}

  uint64_t Next() { return Mix(state_ += kGamma); }

  // Returns an integer in [0, bound). `bound` must be at most 2^32.
  int64_t NextBelow(int64_t bound) {
    return static_cast<int64_t>(((Next() >> 32) * static_cast<uint64_t>(bound)) >> 32);
  }

 private:
  static constexpr uint64_t kGamma = 0x9e3779b97f4a7c15;

  static uint64_t Mix(uint64_t x) {
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
    x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
    return x ^ (x >> 31);
  }

  uint64_t state_;
};

}  // namespace sparsewire
