// Implements ComputeFingerprint with zlib's CRC-32.
#include "client/bench/fingerprint.h"

#include <zlib.h>

#include <cstddef>

#include "absl/strings/str_format.h"

namespace sparsewire::internal {

std::string ComputeFingerprint(const CsrMatrix& matrix) {
  uLong checksum = 0;
  const auto add_bytes = [&](const void* data, size_t byte_count) {
    // crc32_z() would reset the checksum for the null pointer of an empty array.
    if (byte_count > 0) checksum = crc32_z(checksum, static_cast<const Bytef*>(data), byte_count);
  };
  add_bytes(matrix.row_offsets().data(), matrix.row_offsets().size_bytes());
  add_bytes(matrix.columns().data(), matrix.columns().size_bytes());
  add_bytes(matrix.values().data, matrix.values().bytes());
  return absl::StrFormat("%dx%d nnz=%d %s crc32=%08x", matrix.rows(), matrix.cols(), matrix.nnz(),
                         Name(matrix.type()), checksum);
}

}  // namespace sparsewire::internal
