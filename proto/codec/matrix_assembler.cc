// Appends the arrays of `Matrix` messages to a matrix, within its declared shape.
#include "proto/codec/matrix_assembler.h"

#include <google/protobuf/io/coded_stream.h>

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

#include "core/base/status.h"
#include "core/runtime/ordered_work.h"
#include "proto/codec/compression.h"
#include "proto/codec/limits.h"
#include "proto/codec/messages.h"

namespace sparsewire::wire {
namespace {

// An array first gets address space for up to this many elements, then doubles. Most arrays are
// therefore never reallocated, and a loose upper bound on nnz cannot exhaust the address space.
constexpr int64_t kInitialCapacity = int64_t{1} << 26;

// A shorter run is decoded faster than another thread wakes up.
constexpr int kMinTaskLength = 4096;

// The workspaces of this many threads replace the serialized copy of a message in the budget.
constexpr int kMaxDecodingThreads = 8;

constexpr std::array kArrayNames = {"row_offsets", "columns", "values"};

// A chunk may repeat the shape of its matrix, or leave the fields unset.
bool RepeatsOrOmitsShape(const v1::Matrix& chunk, const Shape& shape) {
  const auto matches = [](int64_t given, int64_t declared) {
    return given == 0 || given == declared;
  };
  return matches(chunk.rows(), shape.rows) && matches(chunk.cols(), shape.cols) &&
         matches(chunk.nnz(), shape.nnz) && matches(chunk.type(), Encode(shape.type));
}

}  // namespace

MatrixAssembler::MatrixAssembler(const Shape& shape, bool values_only, std::string name)
    : name_(std::move(name)),
      shape_(shape),
      declared_{values_only ? 0 : shape.rows + 1, values_only ? 0 : shape.nnz,
                shape.type == ValueType::kPattern ? 0 : shape.nnz},
      validator_(shape.cols) {
  arrays_.rows = shape.rows;
  arrays_.cols = shape.cols;
  arrays_.values = ValueBuffer(shape.type, 0);
}

void MatrixAssembler::SetThreads(Executor& executor, int thread_count) {
  executor_ = &executor;
  thread_count_ = std::min(thread_count, kMaxDecodingThreads);
}

int64_t MatrixAssembler::GetElementBytes(ArrayKind array) const {
  return wire::GetElementBytes(array, BytesPerValue(shape_.type));
}

void* MatrixAssembler::GetElementAddress(ArrayKind array, int64_t index) {
  const std::array<void*, 3> arrays = {arrays_.row_offsets.data(), arrays_.columns.data(),
                                       arrays_.values.mutable_view().data};
  return static_cast<std::byte*>(arrays[array]) + index * GetElementBytes(array);
}

absl::StatusOr<void*> MatrixAssembler::ExtendArray(ArrayKind array, int64_t count,
                                                   Lengths& lengths) {
  const int64_t begin = lengths[array];
  const int64_t end = begin + count;
  if (end > declared_[array]) {
    return InvalidArgument(name_, ": ", kArrayNames[array], " has ", end,
                           " elements, but its declared length is ", declared_[array]);
  }
  lengths[array] = end;
  const auto reserve = [&](auto& buffer, int64_t capacity) {
    if (end <= capacity) return;
    buffer.resize(std::min(declared_[array], std::max({kInitialCapacity, 2 * capacity, end})));
  };
  if (array == kRowOffsets) reserve(arrays_.row_offsets, arrays_.row_offsets.size());
  if (array == kColumns) reserve(arrays_.columns, arrays_.columns.size());
  if (array == kValues) reserve(arrays_.values, arrays_.values.view().size);
  return GetElementAddress(array, begin);
}

absl::Status MatrixAssembler::Append(const v1::Matrix& message) {
  ASSIGN_OR_RETURN(const ArraySpans arrays, GetArrays(message, name_));
  if (arrays.values.size > 0 && arrays.values.type != shape_.type) {
    return InvalidArgument(name_, " has type ", Name(shape_.type), ", but values in ",
                           Name(arrays.values.type));
  }
  const std::tuple<ArrayKind, const void*, int64_t> sources[] = {
      {kRowOffsets, arrays.row_offsets.data(), std::ssize(arrays.row_offsets)},
      {kColumns, arrays.columns.data(), std::ssize(arrays.columns)},
      {kValues, arrays.values.data, arrays.values.size}};
  for (const auto& [array, elements, count] : sources) {
    if (count == 0) continue;
    ASSIGN_OR_RETURN(void* destination, ExtendArray(array, count, received_));
    std::memcpy(destination, elements, count * GetElementBytes(array));
  }
  return message.compressed().empty() ? absl::OkStatus() : AppendCompressed(message.compressed());
}

absl::Status MatrixAssembler::AppendCompressed(const std::string& runs) {
  struct Task {
    Run run;
    int64_t begin;  // An index, because a later run may reallocate the array.
    absl::Status status;
  };
  std::vector<Task> tasks;
  Lengths lengths = received_;
  int64_t decoded_bytes = 0;
  for (RunReader reader(runs, BytesPerValue(shape_.type)); !reader.is_done();) {
    ASSIGN_OR_RETURN(const Run run, reader.ReadRun());
    decoded_bytes += int64_t{run.length} * run.element_bytes;
    if (decoded_bytes > kMaxDecodedMessageBytes) {
      return InvalidArgument(name_, ": the compressed runs of one message decode to more than ",
                             kMaxDecodedMessageBytes, " bytes");
    }
    const int64_t begin = lengths[run.array];
    ASSIGN_OR_RETURN(void* destination, ExtendArray(run.array, run.length, lengths));
    // A run of row offsets depends on the one before it.
    if (run.array != kRowOffsets && run.length >= kMinTaskLength && thread_count_ > 1) {
      tasks.push_back({run, begin});
      continue;
    }
    const bool follows_offset = run.array == kRowOffsets && begin > 0;
    RETURN_IF_ERROR(
        DecodeRun(run, follows_offset ? arrays_.row_offsets[begin - 1] : 0, destination));
  }
  const int64_t task_count = std::ssize(tasks);
  OrderedWork work(executor_, static_cast<int>(std::min<int64_t>(thread_count_, task_count)),
                   task_count, [&](int64_t index, int /*thread_index*/) {
                     auto& [run, begin, status] = tasks[index];
                     status = DecodeRun(run, 0, GetElementAddress(run.array, begin));
                   });
  for (const Task& task : tasks) {
    work.WaitForNextItem(task_count);
    RETURN_IF_ERROR(task.status);
  }
  received_ = lengths;
  return absl::OkStatus();
}

absl::Status MatrixAssembler::AppendChunk(const v1::LaterRequest& request) {
  const v1::Matrix& chunk = request.chunk();
  if (!HasElements(chunk)) {
    return InvalidArgument(name_,
                           " is incomplete, but the next message has no chunk with elements");
  }
  // The other fields of a request are unknown fields of LaterRequest.
  const auto& other_fields = v1::LaterRequest::GetReflection()->GetUnknownFields(request);
  if (!other_fields.empty()) {
    return InvalidArgument("a message after the first has field number ",
                           other_fields.field(0).number(), ", but may have only `chunk`");
  }
  if (chunk.has_handle() || chunk.has_same_as() || !RepeatsOrOmitsShape(chunk, shape_)) {
    return InvalidArgument("a chunk of ", name_,
                           " has a shape, type, handle or same_as that the first message lacks");
  }
  return Append(chunk);
}

bool MatrixAssembler::AppendSerialized(google::protobuf::io::ZeroCopyInputStream& bytes, int size,
                                       int field) {
  google::protobuf::io::CodedInputStream input(&bytes);
  int field_bytes = 0;
  if (input.ReadTag() != GetLengthDelimitedTag(field) || !input.ReadVarintSizeAsInt(&field_bytes) ||
      field_bytes == 0 || field_bytes != size - input.CurrentPosition()) {
    return false;
  }
  const std::array tags = {GetLengthDelimitedTag(v1::Matrix::kRowOffsetsFieldNumber),
                           GetLengthDelimitedTag(v1::Matrix::kColumnsFieldNumber),
                           GetLengthDelimitedTag(GetValuesField(shape_.type))};
  Lengths lengths = received_;
  while (input.CurrentPosition() < size) {
    const auto tag = std::ranges::find(tags, input.ReadTag());
    if (tag == tags.end() || !input.ReadVarintSizeAsInt(&field_bytes)) return false;
    const auto array = static_cast<ArrayKind>(tag - tags.begin());
    const int64_t element_bytes = GetElementBytes(array);
    // Protobuf concatenates a field that occurs twice, except for i8, where it keeps the last.
    const bool occurs_twice = lengths[array] != received_[array];
    if (occurs_twice || field_bytes == 0 || field_bytes > size || element_bytes == 0 ||
        field_bytes % element_bytes != 0) {
      return false;
    }
    const absl::StatusOr<void*> destination =
        ExtendArray(array, field_bytes / element_bytes, lengths);
    if (!destination.ok() || !input.ReadRaw(*destination, field_bytes)) return false;
  }
  received_ = lengths;
  return true;
}

void MatrixAssembler::ValidateReceived() {
  validator_.ValidatePrefix(std::span(arrays_.row_offsets).first(received_[kRowOffsets]),
                            std::span(arrays_.columns).first(received_[kColumns]));
}

absl::Status MatrixAssembler::CheckComplete() const {
  for (const ArrayKind array : {kRowOffsets, kColumns, kValues}) {
    if (received_[array] == declared_[array]) continue;
    return InvalidArgument(name_, ": ", kArrayNames[array], " has ", received_[array],
                           " elements; expected ", declared_[array]);
  }
  return absl::OkStatus();
}

CsrArrays MatrixAssembler::TakeArrays() && {
  arrays_.row_offsets.resize(received_[kRowOffsets]);
  arrays_.columns.resize(received_[kColumns]);
  arrays_.values.resize(received_[kValues]);
  return std::move(arrays_);
}

absl::StatusOr<ValidatedArrays> MatrixAssembler::TakeValidatedArrays() && {
  CsrValidator validator = validator_;
  const std::string name = name_;
  CsrArrays arrays = std::move(*this).TakeArrays();
  ASSIGN_OR_RETURN(const RowOrder order, validator.Finish(arrays.view(), name));
  return ValidatedArrays{std::move(arrays), order};
}

absl::StatusOr<CsrMatrix> MatrixAssembler::TakeMatrix(const Context& context) && {
  const std::string name = name_;
  ASSIGN_OR_RETURN(ValidatedArrays validated, std::move(*this).TakeValidatedArrays());
  return Canonicalize(std::move(validated.arrays), validated.order, name, context);
}

DenseMatrix MatrixAssembler::TakeDenseMatrix() && {
  DenseMatrix matrix;
  matrix.rows = shape_.rows;
  matrix.cols = shape_.cols;
  matrix.values = std::move(*this).TakeArrays().values;
  return matrix;
}

}  // namespace sparsewire::wire
