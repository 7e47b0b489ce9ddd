// Encodes the shape and the uncompressed arrays of a matrix as `Matrix` messages.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "proto/codec/array_spans.h"
#include "sparsewire/dense_matrix.h"
#include "sparsewire/v1/sparsewire.pb.h"

namespace sparsewire::wire {

static_assert(std::endian::native == std::endian::little,
              "arrays are copied to and from the wire without a byte swap");

inline constexpr int kChunkField = v1::LaterRequest::kChunkFieldNumber;

// Returns the protobuf tag of a length-delimited field: a submessage or a packed array.
constexpr uint32_t GetLengthDelimitedTag(int field) { return field << 3 | 2; }

// Returns the tag and the length that precede `size` bytes of such a field.
std::string MakeFieldHeader(int field, size_t size);

// Returns the number of the Matrix field for values of `type`, or 0 for a pattern.
int GetValuesField(ValueType type);

void EncodeShape(const Shape& shape, v1::Matrix& message);
void EncodeDenseShape(const DenseShape& shape, v1::Matrix& message);

// Sets the shape and the handle by which messages refer to a stored matrix.
void EncodeStored(const std::string& handle, const Shape& shape, v1::Matrix& message);
void EncodeStored(const std::string& handle, const DenseShape& shape, v1::Matrix& message);

// Returns whether the matrix that `message` declares has no row offsets and columns on the wire.
inline bool HasOnlyValues(const v1::Matrix& message) {
  return message.values_only() || message.dense();
}

// Returns the shape that `message` declares or that its arrays imply, checked against the limits.
// Errors call the matrix `name`.
absl::StatusOr<Shape> DecodeShape(const v1::Matrix& message, absl::string_view name);

// Returns the uncompressed arrays of `message`, or an error if it has values of two types.
absl::StatusOr<ArraySpans> GetArrays(const v1::Matrix& message, absl::string_view name);

// Returns whether `message` has any array element, compressed or not.
bool HasElements(const v1::Matrix& message);

void AppendArrays(const ArraySpans& arrays, v1::Matrix& message);

// Serializes a message that has only `arrays`, in its Matrix field number `field`. This copies the
// arrays once, where AppendArrays() and protobuf's serializer copy them twice. `allocate` returns
// the output buffer.
void SerializeArrays(const ArraySpans& arrays, int field,
                     absl::FunctionRef<uint8_t*(size_t size)> allocate);

}  // namespace sparsewire::wire
