// Encodes matrix shapes and uncompressed arrays as `Matrix` messages.
#include "proto/codec/matrix.h"

#include <google/protobuf/io/coded_stream.h>

#include <algorithm>
#include <array>
#include <span>
#include <tuple>
#include <utility>

#include "core/base/status.h"
#include "proto/codec/messages.h"

namespace sparsewire::wire {
namespace {

auto GetValueArrays(const v1::Matrix& message) {
  return std::array{
      Values(message.f32()),
      Values(message.f64()),
      Values(ValueType::kI8, message.i8().data(), std::ssize(message.i8())),
      Values(message.i32()),
      Values(message.i64()),
      Values(ValueType::kC64, message.c64().data(), message.c64_size() / 2),
      Values(ValueType::kC128, message.c128().data(), message.c128_size() / 2),
      Values(ValueType::kBool, message.boolean().data(), std::ssize(message.boolean()))};
}

template <typename T>
std::span<const T> GetElements(const google::protobuf::RepeatedField<T>& field) {
  return {field.data(), static_cast<size_t>(field.size())};
}

template <typename T>
void AppendToField(std::span<const T> elements, google::protobuf::RepeatedField<T>* field) {
  if (!elements.empty()) field->Add(elements.data(), elements.data() + elements.size());
}

template <typename Part>
void AppendComplexValues(const Values& values, google::protobuf::RepeatedField<Part>* field) {
  AppendToField(std::span(static_cast<const Part*>(values.data), 2 * values.size), field);
}

void AppendValues(const Values& values, v1::Matrix& message) {
  switch (values.type) {
    case ValueType::kF32:
      return AppendToField(values.as<float>(), message.mutable_f32());
    case ValueType::kF64:
      return AppendToField(values.as<double>(), message.mutable_f64());
    case ValueType::kI32:
      return AppendToField(values.as<int32_t>(), message.mutable_i32());
    case ValueType::kI8:
      message.mutable_i8()->append(static_cast<const char*>(values.data), values.size);
      return;
    case ValueType::kI64:
      return AppendToField(values.as<int64_t>(), message.mutable_i64());
    case ValueType::kC64:
      return AppendComplexValues(values, message.mutable_c64());
    case ValueType::kC128:
      return AppendComplexValues(values, message.mutable_c128());
    case ValueType::kBool:
      message.mutable_boolean()->append(static_cast<const char*>(values.data), values.size);
      return;
    case ValueType::kPattern:
      return;
  }
}

}  // namespace

int GetValuesField(ValueType type) {
  switch (type) {
    case ValueType::kF32:
      return v1::Matrix::kF32FieldNumber;
    case ValueType::kF64:
      return v1::Matrix::kF64FieldNumber;
    case ValueType::kI8:
      return v1::Matrix::kI8FieldNumber;
    case ValueType::kI32:
      return v1::Matrix::kI32FieldNumber;
    case ValueType::kI64:
      return v1::Matrix::kI64FieldNumber;
    case ValueType::kC64:
      return v1::Matrix::kC64FieldNumber;
    case ValueType::kC128:
      return v1::Matrix::kC128FieldNumber;
    case ValueType::kBool:
      return v1::Matrix::kBooleanFieldNumber;
    case ValueType::kPattern:
      return 0;
  }
  std::unreachable();
}

void EncodeShape(const Shape& shape, v1::Matrix& message) {
  message.set_rows(shape.rows);
  message.set_cols(shape.cols);
  message.set_nnz(shape.nnz);
  message.set_type(Encode(shape.type));
}

void EncodeDenseShape(const DenseShape& shape, v1::Matrix& message) {
  EncodeShape({shape.rows, shape.cols, shape.size(), shape.type}, message);
  message.set_dense(true);
}

void EncodeStored(const std::string& handle, const Shape& shape, v1::Matrix& message) {
  EncodeShape(shape, message);
  message.set_handle(handle);
}

void EncodeStored(const std::string& handle, const DenseShape& shape, v1::Matrix& message) {
  EncodeDenseShape(shape, message);
  message.set_handle(handle);  // Clears `dense`, which is in the same oneof.
  message.set_stored_dense(true);
}

absl::StatusOr<Shape> DecodeShape(const v1::Matrix& message, absl::string_view name) {
  ASSIGN_OR_RETURN(const ArraySpans arrays, GetArrays(message, name));
  const Values& values = arrays.values;
  Shape shape{message.rows(), message.cols(), message.nnz()};
  if (shape.nnz == 0) shape.nnz = message.values_only() ? values.size : message.columns_size();
  if (message.type() != v1::VALUE_TYPE_UNSPECIFIED) {
    ASSIGN_OR_RETURN(shape.type, Decode(message.type()));
  } else if (values.size > 0) {
    shape.type = values.type;
  }
  if (message.dense() || message.stored_dense()) {
    const DenseShape dense{shape.rows, shape.cols, shape.type};
    RETURN_IF_ERROR(CheckShape(dense, name));
    shape.nnz = dense.size();
    return shape;  // It has no row offsets, so kMaxRows does not apply.
  }
  RETURN_IF_ERROR(CheckShape(shape, name));
  return shape;
}

absl::StatusOr<ArraySpans> GetArrays(const v1::Matrix& message, absl::string_view name) {
  if (message.c64_size() % 2 != 0 || message.c128_size() % 2 != 0) {
    return InvalidArgument(name,
                           ": c64 and c128 hold pairs of a real and an imaginary part, but "
                           "a message has an odd number of elements");
  }
  ArraySpans arrays{GetElements(message.row_offsets()), GetElements(message.columns())};
  for (const Values& values : GetValueArrays(message)) {
    if (values.size == 0) continue;
    if (arrays.values.size > 0) {
      return InvalidArgument(name, " has values in both ", Name(arrays.values.type), " and ",
                             Name(values.type));
    }
    arrays.values = values;
  }
  return arrays;
}

bool HasElements(const v1::Matrix& message) {
  return message.row_offsets_size() > 0 || message.columns_size() > 0 ||
         !message.compressed().empty() || message.c64_size() > 0 || message.c128_size() > 0 ||
         std::ranges::any_of(GetValueArrays(message),
                             [](const Values& values) { return values.size > 0; });
}

void AppendArrays(const ArraySpans& arrays, v1::Matrix& message) {
  AppendToField(arrays.row_offsets, message.mutable_row_offsets());
  AppendToField(arrays.columns, message.mutable_columns());
  if (arrays.values.size > 0) AppendValues(arrays.values, message);
}

std::string MakeFieldHeader(int field, size_t size) {
  using Output = google::protobuf::io::CodedOutputStream;
  uint8_t bytes[15];
  uint8_t* tag_end = Output::WriteTagToArray(GetLengthDelimitedTag(field), bytes);
  return {bytes, Output::WriteVarint64ToArray(size, tag_end)};
}

void SerializeArrays(const ArraySpans& arrays, int field,
                     absl::FunctionRef<uint8_t*(size_t size)> allocate) {
  const std::tuple<int, const void*, size_t> packed_fields[] = {
      {v1::Matrix::kRowOffsetsFieldNumber, arrays.row_offsets.data(),
       arrays.row_offsets.size_bytes()},
      {v1::Matrix::kColumnsFieldNumber, arrays.columns.data(), arrays.columns.size_bytes()},
      {GetValuesField(arrays.values.type), arrays.values.data, arrays.values.bytes()}};
  size_t matrix_size = 0;
  for (const auto& [number, data, bytes] : packed_fields) {
    if (bytes > 0) matrix_size += MakeFieldHeader(number, bytes).size() + bytes;
  }
  const std::string header = MakeFieldHeader(field, matrix_size);
  uint8_t* output = std::ranges::copy(header, allocate(header.size() + matrix_size)).out;
  for (const auto& [number, data, bytes] : packed_fields) {
    if (bytes == 0) continue;
    output = std::ranges::copy(MakeFieldHeader(number, bytes), output).out;
    output = std::copy_n(static_cast<const uint8_t*>(data), bytes, output);
  }
}

}  // namespace sparsewire::wire
