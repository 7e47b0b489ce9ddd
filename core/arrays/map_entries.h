// The driver of the operations that keep a pattern: it applies an array loop to every stored entry,
// and converts and broadcasts the operands in chunks that stay in the L1 cache.
#pragma once

#include <complex>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "core/arrays/array_view.h"
#include "core/runtime/thread_group.h"
#include "kernels/array/loops.h"

namespace sparsewire {

inline constexpr int64_t kChunkValues = 1024;

// Uninitialized memory for one chunk of any type.
struct alignas(64) ChunkBuffer {
  std::byte bytes[kChunkValues * sizeof(std::complex<double>)];
};

// Reads the values that an operand has at the entries of `result`.
class ChunkReader {
 public:
  // `type` must be a promotion of the operand's type, and equal to it if that is broadcast. The
  // views must outlive the reader.
  ChunkReader(const ArrayView& operand, const ArrayView& result, ValueType type);

  // Whether Read() returns the operand's own memory, and so accepts ranges of any length.
  bool is_direct() const { return !is_broadcast_ && operand_.type() == type_; }

  // Returns the values for at most kChunkValues entries. They are valid until the next call.
  const void* Read(int64_t begin, int64_t end);

 private:
  const ArrayView& operand_;
  const ArrayView& result_;
  const ValueType type_;
  const bool is_broadcast_;
  const bool is_constant_;
  ChunkBuffer buffer_;
};

struct EntryFunction {
  kernels::ArrayLoop loop;
  ValueType operand_type;
  ValueType result_type;
  bool is_scalar_loop = false;  // It reads one value of the only operand that is_scalar().
  bool is_vectorized = true;    // If not, fewer entries amortize a thread.
};

// If an operand is sparse, the result shares its pattern, and the other operand must have that
// pattern too, or be dense and broadcast to its shape. Dense operands are broadcast to each other.
absl::StatusOr<Array> MapEntries(const EntryFunction& function, ArrayView x,
                                 std::optional<ArrayView> y, const ThreadGroup& threads);

// Returns a copy of the values of `x`, cast to `type`, which must not be kPattern.
absl::StatusOr<Array> CastEntries(const ArrayView& x, ValueType type, const ThreadGroup& threads);

// Like CastEntries(), but returns `x` itself if it has `type`.
absl::StatusOr<Array> ConvertArray(const Array& x, ValueType type, const ThreadGroup& threads);

}  // namespace sparsewire
