// The keys of the gRPC metadata that sparsewire defines, other than kErrorReasonKey. All of it is
// optional, and sparsewire.proto describes it.
#pragma once

#include <cstddef>

namespace sparsewire::wire {

// Request header: a random secret that identifies one attempt to store an object.
inline constexpr char kRequestIdKey[] = "sparsewire-request-id";
inline constexpr size_t kMaxRequestIdBytes = 64;

// Of `HandleRequest.request_ids`. Each ID costs the server a scan of its store.
inline constexpr int kMaxRequestIdCount = 256;

// Request header: a comma-separated list of handles to release before the call starts.
inline constexpr char kReleaseKey[] = "sparsewire-release";

// Trailer of a call that has kReleaseKey: the prefix of all handles of this server.
inline constexpr char kReleasedPrefixKey[] = "sparsewire-released-prefix";

// Trailer of a MEMORY_CONTENTION error: the total bytes that the call tried to reserve. As a
// request header, the bytes to reserve at admission. On the server it is also the key of the status
// payload that becomes the trailer.
inline constexpr char kMemoryBytesKey[] = "sparsewire-memory-bytes";

// Request header: the name of a Compression. Without it, the reply is not compressed.
inline constexpr char kCompressionKey[] = "sparsewire-compression";

// Request header: the port that the client connected to, if it connected to a loopback address.
inline constexpr char kLoopbackPortKey[] = "sparsewire-loopback-port";

// Trailer of a call that has kCompressionKey. It also shows that the server can decode compressed
// requests. CompressionPolicy defines a local link.
inline constexpr char kLinkKey[] = "sparsewire-link";
inline constexpr char kLocalLink[] = "local";
inline constexpr char kRemoteLink[] = "remote";

}  // namespace sparsewire::wire
