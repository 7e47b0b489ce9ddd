// Message sizes and timeouts that the client and the server must agree on.
#pragma once

#include <cstdint>

namespace sparsewire::wire {

// Small, because gRPC buffers a message before the server can admit its call.
inline constexpr int64_t kMaxRequestBytes = int64_t{1} << 20;

// The target size of the arrays in one message of a stream. A chunk stays in the L2 cache between
// its serialization and the socket write.
inline constexpr int64_t kChunkBytes = int64_t{256} << 10;

// The compressed runs of one message decode to at most this size. It bounds the time between two
// cancellation checks.
inline constexpr int64_t kMaxDecodedMessageBytes = int64_t{4} << 20;

// The arrays in a unary reply: the 4 MiB that gRPC clients accept, minus space for the report.
inline constexpr int64_t kMaxUnaryResultBytes = (int64_t{4} << 20) - (int64_t{16} << 10);

// The interval of keepalive pings to an idle peer, and the timeout of each ping.
inline constexpr int kKeepaliveMilliseconds = 20'000;

// The maximum length of the `owner` of a stored object.
inline constexpr int64_t kMaxOwnerBytes = 256;

}  // namespace sparsewire::wire
