// Decides whether the sender of a call compresses its arrays.
//
// `auto` compresses unless the link is local, where a copy is faster than any codec. A link counts
// as local if the client connected to a loopback address and to the server's own port; another port
// indicates a tunnel or a relay. If writes to a local link turn out to be slow, the rest of the
// call is compressed.
#pragma once

#include <algorithm>
#include <cstdint>

#include "sparsewire/compression.h"

namespace sparsewire::wire {

class CompressionPolicy {
 public:
  CompressionPolicy() = default;
  CompressionPolicy(Compression mode, bool is_local_link)
      : mode_(mode), is_slow_link_(!is_local_link) {}

  Compression mode() const { return mode_; }

  // Returns whether to compress the next chunk of a transfer of `total_bytes`.
  bool ShouldCompress(int64_t total_bytes) const {
    return mode_ == Compression::kOn ||
           (mode_ == Compression::kAuto && is_slow_link_ && total_bytes >= kMinTransferBytes);
  }

  // Records that a write of `bytes` blocked for `seconds`.
  void RecordWrite(int64_t bytes, double seconds) {
    const double break_even_seconds = static_cast<double>(bytes) / kBreakEvenBytesPerSecond;
    delay_seconds_ = std::max(0.0, delay_seconds_ + seconds - break_even_seconds);
    is_slow_link_ = is_slow_link_ || delay_seconds_ > kMaxDelaySeconds;
  }

 private:
  // A smaller transfer is about ten packets, which TCP sends in its first round trip.
  static constexpr int64_t kMinTransferBytes = int64_t{16} << 10;

  // Compression is faster than a link below this rate, with a margin for a single x86 core.
  static constexpr double kBreakEvenBytesPerSecond = 300e6;

  // Longer than a scheduler delay at the receiver, which must not make a local link count as slow.
  static constexpr double kMaxDelaySeconds = 0.03;

  Compression mode_ = Compression::kOff;
  bool is_slow_link_ = false;
  double delay_seconds_ = 0;  // A leaky bucket of the time by which writes exceed the break-even.
};

}  // namespace sparsewire::wire
