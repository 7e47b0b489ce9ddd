// Implements the reductions. Each block has its own partial results, which are reduced in order.
#include "core/arrays/reductions.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>
#include <vector>

#include "core/arrays/map_entries.h"
#include "core/arrays/parallel_blocks.h"
#include "core/matrix/type_rules.h"

namespace sparsewire {
namespace {

using kernels::ArrayFunction;
using kernels::GetArrayLoops;
using kernels::Reducer;
using kernels::Reduction;

absl::Status CheckSumIsExact(bool is_exact) {
  if (is_exact) return absl::OkStatus();
  return absl::OutOfRangeError(
      "a term or a partial sum overflows int64; convert the operands to f64 to allow rounding");
}

// The reduction of all entries to one value.
struct TotalReduction {
  Reduction reduction;
  ValueType type;             // The operands are converted to this type.
  bool includes_zero = true;  // Whether zero is an additional term.
  // The terms are x, or the result of kAbs, kDot or kVdot. The last two have the operand `y`.
  std::optional<ArrayFunction> function;
  std::optional<ArrayView> y;
};

absl::StatusOr<DenseMatrix> ReduceAllEntries(const TotalReduction& total, const ArrayView& x,
                                             const ThreadGroup& threads) {
  const kernels::ArrayLoops& loops = GetArrayLoops();
  const std::optional<ArrayView>& y = total.y;
  const bool uses_abs = total.function == ArrayFunction::kAbs;
  const Reducer reducer =
      loops.get_reducer(total.reduction, uses_abs ? GetRealType(total.type) : total.type);
  const kernels::ArrayLoop loop =
      total.function ? loops.get_loop(*total.function, total.type) : nullptr;
  const bool is_direct = !uses_abs && x.type() == total.type && (!y || y->type() == total.type);
  const int64_t chunk_size = is_direct ? kBlockValues : kChunkValues;
  const int64_t chunk_count = CeilDiv(x.size(), chunk_size);
  ASSIGN_OR_RETURN(
      DenseMatrix partial_matrix,
      AllocateDense({1, chunk_count + 1, reducer.accumulator_type}, threads.context()));
  const MutableValues partials = partial_matrix.values.mutable_view();
  std::memset(GetValueAddress(partials, chunk_count), 0, BytesPerValue(partials.type));
  const auto reduce_block = [&](int64_t begin, int64_t end) {
    ChunkReader x_reader(x, x, total.type);
    ChunkReader y_reader(y ? *y : x, y ? *y : x, total.type);
    ChunkBuffer magnitudes;
    bool is_exact = true;
    for (; begin < end; begin += chunk_size) {
      const int64_t count = std::min(chunk_size, end - begin);
      const void* terms = x_reader.Read(begin, begin + count);
      if (uses_abs) loop(std::exchange(terms, magnitudes.bytes), nullptr, count, magnitudes.bytes);
      void* const partial = GetValueAddress(partials, begin / chunk_size);
      is_exact &= y ? loop(terms, y_reader.Read(begin, begin + count), count, partial)
                    : reducer.reduce_rows(terms, nullptr, count, 1, partial);
    }
    return CheckSumIsExact(is_exact);
  };
  RETURN_IF_ERROR(LimitThreadsForValues(threads, x.size())
                      .ForEachRange(x.size(), kBlockValues, reduce_block, kFullProgressRange));
  DenseMatrix result({1, 1, partials.type});
  RETURN_IF_ERROR(CheckSumIsExact(loops.get_reducer(total.reduction, partials.type)
                                      .reduce_rows(partials.data, nullptr,
                                                   chunk_count + (total.includes_zero ? 1 : 0), 1,
                                                   result.values.mutable_view().data)));
  return result;
}

absl::StatusOr<DenseMatrix> ReduceEachRow(const Reducer& reducer, const ArrayView& x,
                                          const ThreadGroup& threads) {
  ASSIGN_OR_RETURN(DenseMatrix result,
                   AllocateDense({x.rows, 1, reducer.accumulator_type}, threads.context()));
  const std::vector<kernels::RowRange> blocks =
      SplitIntoRowBlocks({0, x.rows}, [&](int64_t row) { return x.GetRowOffset(row); });
  const auto reduce_block = [&](int64_t index, int /*thread_index*/) {
    const auto [begin, end] = blocks[index];
    return CheckSumIsExact(
        reducer.reduce_rows(GetValueAddress(x.values, x.sparse ? 0 : begin * x.cols),
                            x.sparse ? &x.sparse->row_offsets()[begin] : nullptr, x.cols,
                            end - begin, GetValueAddress(result.values.mutable_view(), begin)));
  };
  RETURN_IF_ERROR(LimitThreadsForValues(threads, x.size() + x.rows)
                      .ForEach(std::ssize(blocks), reduce_block, kFullProgressRange));
  return result;
}

// Zeroes results[j] for each column j of `x` that has an absent entry.
absl::Status ZeroIncompleteColumns(const CsrMatrix& x, MutableValues results,
                                   const Context& context) {
  RETURN_IF_ERROR(ReserveMemory(context, x.cols() * int64_t{sizeof(int32_t)}));
  std::vector<int32_t> counts(x.cols());
  CancellationPoller poller(context);
  RETURN_IF_ERROR(poller.ForEach(x.nnz(), [&](int64_t i) { ++counts[x.columns()[i]]; }));
  return WithType(results.type, [&]<typename T>(T) {
    return poller.ForEach(x.cols(), [&](int64_t column) {
      if (counts[column] < x.rows()) results.as<T>()[column] = T{0};
    });
  });
}

// The entries are divided into a few parts, each of which has its own row of partial results.
absl::StatusOr<DenseMatrix> ReduceEachColumn(Reduction reduction, const ArrayView& x,
                                             const ThreadGroup& threads) {
  constexpr int64_t kMaxPartCount = 16;
  constexpr int64_t kMinTermsPerPartial = 32;  // Keeps the second reduction negligible.
  const Reducer reducer = GetArrayLoops().get_reducer(reduction, x.type());
  const int64_t size = x.size();
  // Several short dense rows are accumulated as one long row.
  const int64_t rows_per_part = x.sparse || size == 0 ? 1 : CeilDiv(kChunkValues / 2, x.cols);
  const int64_t width = rows_per_part * x.cols;
  const int64_t part_count = std::clamp<int64_t>(
      size / std::max(kStepElements, kMinTermsPerPartial * width), 1, kMaxPartCount);
  const DenseShape shape{part_count * rows_per_part, x.cols, reducer.accumulator_type};
  ASSIGN_OR_RETURN(DenseMatrix partial_matrix, AllocateDense(shape, threads.context()));
  const MutableValues partials = partial_matrix.values.mutable_view();
  CancellationPoller poller(threads.context());
  RETURN_IF_ERROR(poller.ForEachStep(partials.size, [&](int64_t begin, int64_t end) {
    reducer.reset(end - begin, GetValueAddress(partials, begin));
  }));
  if (x.sparse != nullptr && reduction == Reduction::kMax) {
    RETURN_IF_ERROR(ZeroIncompleteColumns(*x.sparse, partials, threads.context()));
  }
  // Each round gives every part one step, so that a part can be cancelled.
  for (int64_t first = 0; first < size; first += part_count * kStepElements) {
    const auto accumulate_step = [&](int64_t step_begin, int64_t step_end) {
      const int64_t row_offset = step_begin / kStepElements * width;
      bool is_exact = true;
      for (int64_t i = first + step_begin, count = 0; i < first + step_end; i += count) {
        const int64_t column = x.sparse ? 0 : i % width;
        count = std::min(first + step_end - i, x.sparse ? size : width - column);
        is_exact &= reducer.accumulate(GetValueAddress(x.values, i),
                                       x.sparse ? &x.sparse->columns()[i] : nullptr, count,
                                       GetValueAddress(partials, row_offset + column));
      }
      return CheckSumIsExact(is_exact);
    };
    const double progress = kFullProgressRange.Interpolate(first, size);
    RETURN_IF_ERROR(LimitThreadsForValues(threads, size)
                        .ForEachRange(std::min(size - first, part_count * kStepElements),
                                      kStepElements, accumulate_step, {progress, progress}));
  }
  if (shape.rows == 1) return partial_matrix;
  ASSIGN_OR_RETURN(DenseMatrix result, AllocateDense({1, x.cols, shape.type}, threads.context()));
  const Reducer combiner = GetArrayLoops().get_reducer(reduction, shape.type);
  void* const totals = result.values.mutable_view().data;
  combiner.reset(x.cols, totals);
  for (int64_t offset = 0; offset < partials.size; offset += x.cols) {
    RETURN_IF_ERROR(CheckSumIsExact(
        combiner.accumulate(GetValueAddress(partials, offset), nullptr, x.cols, totals)));
  }
  return result;
}

absl::StatusOr<Array> ConvertResult(absl::StatusOr<DenseMatrix> result, ValueType type,
                                    const ThreadGroup& threads) {
  if (!result.ok()) return result.status();
  return ConvertArray(DenseArray(*std::move(result)), type, threads);
}

}  // namespace

absl::StatusOr<Array> ReduceArray(Reduction reduction, const ArrayView& x, std::optional<int> axis,
                                  const ThreadGroup& threads) {
  if (x.type() == ValueType::kPattern) {
    ASSIGN_OR_RETURN(const Array ones, CastEntries(x, ValueType::kF64, threads));
    return ReduceArray(reduction, ArrayView::FromArray(ones), axis, threads);
  }
  const int64_t term_count = (axis == 1 ? 1 : x.rows) * (axis == 0 ? 1 : x.cols);
  if (reduction == Reduction::kMax && IsComplexType(x.type())) {
    return InvalidArgument("max requires ordered values, but the type is ", Name(x.type()));
  }
  if (reduction == Reduction::kMax && term_count == 0) {
    return InvalidArgument("max requires at least one value, but x is ", x.FormatShape());
  }
  const bool is_sum = reduction == Reduction::kSum;
  const ValueType type = is_sum && IsIntegerType(x.type()) ? ValueType::kI64 : x.type();
  if (!axis || (*axis == 0 ? x.cols : x.rows) == 1) {
    const TotalReduction total{reduction, x.type(), x.size() < term_count};
    return ConvertResult(ReduceAllEntries(total, x, threads), type, threads);
  }
  if (*axis == 0) return ConvertResult(ReduceEachColumn(reduction, x, threads), type, threads);
  const Reducer reducer = GetArrayLoops().get_reducer(reduction, x.type());
  return ConvertResult(ReduceEachRow(reducer, x, threads), type, threads);
}

absl::StatusOr<Array> ComputeDotProduct(const ArrayView& x, const ArrayView& y, bool conjugates_x,
                                        const ThreadGroup& threads) {
  if (x.size() != y.size()) {
    return InvalidArgument("dimension mismatch: a dot product requires equal sizes, but x is ",
                           x.FormatShape(), " and y is ", y.FormatShape());
  }
  const ValueType type = PromoteTypes(x.type(), y.type());
  const TotalReduction total{.reduction = Reduction::kSum,
                             .type = IsIntegerType(type) ? ValueType::kI64 : type,
                             .function = conjugates_x ? ArrayFunction::kVdot : ArrayFunction::kDot,
                             .y = y};
  return ConvertResult(ReduceAllEntries(total, x, threads),
                       type == ValueType::kBool ? type : total.type, threads);
}

absl::StatusOr<Array> ComputeNorm(const ArrayView& x, Norm norm, const ThreadGroup& threads) {
  const ValueType type = IsIntegerType(x.type()) ? ValueType::kF64 : x.type();
  const ValueType real_type = GetRealType(type);
  if (norm != Norm::kTwo) {
    const TotalReduction total{.reduction = norm == Norm::kOne ? Reduction::kSum : Reduction::kMax,
                               .type = type,
                               .function = ArrayFunction::kAbs};
    return ConvertResult(ReduceAllEntries(total, x, threads), real_type, threads);
  }
  // The squared norm of a complex vector is that of its real and imaginary parts.
  const int64_t size = x.size() * (IsComplexType(type) ? 2 : 1);
  const ArrayView parts{1, size, {GetRealType(x.type()), x.values.data, size}};
  const TotalReduction total{
      .reduction = Reduction::kSum, .type = real_type, .function = ArrayFunction::kDot, .y = parts};
  ASSIGN_OR_RETURN(DenseMatrix result, ReduceAllEntries(total, parts, threads));
  double& value = result.values.mutable_view().as<double>()[0];
  value = std::sqrt(value);
  return ConvertResult(std::move(result), real_type, threads);
}

}  // namespace sparsewire
