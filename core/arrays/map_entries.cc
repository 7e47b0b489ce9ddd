// Implements MapEntries(). Only broadcasting has a loop for each type here.
#include "core/arrays/map_entries.h"

#include <algorithm>
#include <utility>

#include "core/arrays/parallel_blocks.h"
#include "core/ops/row_block.h"

namespace sparsewire {
namespace {

// Whether the index of an entry in `operand` can differ from its index in `result`.
bool IsBroadcast(const ArrayView& operand, const ArrayView& result) {
  return operand.sparse == nullptr &&
         (result.sparse != nullptr || operand.rows != result.rows || operand.cols != result.cols);
}

// Writes the values of the dense `operand` at the entries [begin, end) of `result`.
template <typename T>
void BroadcastValues(const ArrayView& operand, const ArrayView& result, int64_t begin, int64_t end,
                     T* __restrict output) {
  const T* const values = operand.values.as<T>().data();
  const int32_t* const columns = result.sparse ? result.sparse->columns().data() : nullptr;
  if (columns != nullptr && operand.rows == 1) {
    for (int64_t i = begin; i < end; ++i) *output++ = values[columns[i]];
    return;
  }
  const int64_t row_stride = operand.rows == 1 ? 0 : operand.cols;
  for (int64_t row = result.FindRow(begin); begin < end; ++row) {
    const int64_t count = std::min(end, result.GetRowOffset(row + 1)) - begin;
    const T* const row_values = values + row * row_stride;
    if (operand.cols == 1) {
      std::fill_n(output, count, T{*row_values});
    } else if (columns != nullptr) {
      for (int64_t i = 0; i < count; ++i) output[i] = row_values[columns[begin + i]];
    } else {
      std::copy_n(row_values + (begin - row * result.cols), count, output);
    }
    begin += count;
    output += count;
  }
}

absl::Status WriteEntries(const EntryFunction& function, const ArrayView& x,
                          const std::optional<ArrayView>& y, const ArrayView& result,
                          MutableValues output, const ThreadGroup& threads) {
  const auto write_block = [&](int64_t begin, int64_t end) {
    ChunkReader x_reader(x, result, function.operand_type);
    ChunkReader y_reader(y ? *y : x, result, function.operand_type);
    const bool is_direct = function.is_scalar_loop
                               ? (x.is_scalar() ? y_reader : x_reader).is_direct()
                               : x_reader.is_direct() && y_reader.is_direct();
    const auto run_loop = [&](int64_t first, int64_t count) {
      return function.loop(x_reader.Read(first, first + count),
                           y ? y_reader.Read(first, first + count) : nullptr, count,
                           GetValueAddress(output, first));
    };
    for (int64_t count = 0; begin < end; begin += count) {
      count = is_direct ? end - begin : std::min(kChunkValues, end - begin);
      if (run_loop(begin, count)) continue;
      int64_t index = begin;
      while (index + 1 < end && run_loop(index, 1)) ++index;
      return MakeUnrepresentableError(DescribeEntry(result.FindRow(index), result.GetColumn(index)),
                                      function.result_type);
    }
    return absl::OkStatus();
  };
  const int64_t size = result.size();
  const ThreadGroup limited_threads = function.is_vectorized ? LimitThreadsForValues(threads, size)
                                                             : threads.LimitThreadCount(size);
  return limited_threads.ForEachRange(size, kBlockValues, write_block, kFullProgressRange);
}

// Returns the view whose shape and pattern the result has.
ArrayView GetResultLayout(const ArrayView& x, const std::optional<ArrayView>& y) {
  if (!y || x.sparse != nullptr) return x;
  if (y->sparse != nullptr) return *y;
  return {x.rows == 1 ? y->rows : x.rows, x.cols == 1 ? y->cols : x.cols};
}

}  // namespace

ChunkReader::ChunkReader(const ArrayView& operand, const ArrayView& result, ValueType type)
    : operand_(operand),
      result_(result),
      type_(type),
      is_broadcast_(IsBroadcast(operand, result)),
      is_constant_(operand.type() == ValueType::kPattern ||
                   (is_broadcast_ && operand.is_scalar())) {
  if (!is_constant_) return;
  const MutableValues chunk(type, buffer_.bytes, std::min(kChunkValues, result.size()));
  WithType(type, [&]<typename T>(T) {
    std::ranges::fill(chunk.as<T>(), operand.sparse ? T{1} : operand.values.as<T>()[0]);
  });
}

const void* ChunkReader::Read(int64_t begin, int64_t end) {
  if (is_constant_) return buffer_.bytes;
  if (is_broadcast_) {
    WithType(type_, [&]<typename T>(T) {
      BroadcastValues(operand_, result_, begin, end, reinterpret_cast<T*>(buffer_.bytes));
    });
    return buffer_.bytes;
  }
  const void* const values = GetValueAddress(operand_.values, begin);
  if (is_direct()) return values;
  kernels::GetArrayLoops().get_cast(operand_.type(), type_)(values, nullptr, end - begin,
                                                            buffer_.bytes);
  return buffer_.bytes;
}

absl::StatusOr<Array> MapEntries(const EntryFunction& function, ArrayView x,
                                 std::optional<ArrayView> y, const ThreadGroup& threads) {
  const ArrayView result = GetResultLayout(x, y);
  std::optional<Array> converted[2];
  for (int index = 0; y && index < 2; ++index) {
    ArrayView& operand = index == 0 ? x : *y;
    if (!IsBroadcast(operand, result) || operand.type() == function.operand_type) continue;
    ASSIGN_OR_RETURN(Array array, CastEntries(operand, function.operand_type, threads));
    operand = ArrayView::FromArray(converted[index].emplace(std::move(array)));
  }
  if (result.sparse == nullptr) {
    ASSIGN_OR_RETURN(
        DenseMatrix dense,
        AllocateDense({result.rows, result.cols, function.result_type}, threads.context()));
    RETURN_IF_ERROR(WriteEntries(function, x, y, result, dense.values.mutable_view(), threads));
    return DenseArray(std::move(dense));
  }
  RETURN_IF_ERROR(
      ReserveMemory(threads.context(), result.size() * BytesPerValue(function.result_type)));
  ValueBuffer values(function.result_type, result.size());
  RETURN_IF_ERROR(WriteEntries(function, x, y, result, values.mutable_view(), threads));
  return result.sparse->WithValues(std::move(values));
}

absl::StatusOr<Array> CastEntries(const ArrayView& x, ValueType type, const ThreadGroup& threads) {
  const ValueType from = x.type() == ValueType::kPattern ? type : x.type();
  return MapEntries({kernels::GetArrayLoops().get_cast(from, type), from, type}, x, std::nullopt,
                    threads);
}

absl::StatusOr<Array> ConvertArray(const Array& x, ValueType type, const ThreadGroup& threads) {
  const ArrayView view = ArrayView::FromArray(x);
  if (view.type() == type) return x;
  return CastEntries(view, type, threads);
}

}  // namespace sparsewire
