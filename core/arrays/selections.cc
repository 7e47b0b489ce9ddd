// Implements the selections. Those with a sparse result are lists of row operators.
#include "core/arrays/selections.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "core/arrays/map_entries.h"
#include "core/arrays/parallel_blocks.h"
#include "core/arrays/transform_rows.h"
#include "core/matrix/form_cache.h"
#include "core/matrix/transpose.h"

namespace sparsewire {
namespace {

absl::StatusOr<Array> TransposeDense(const DenseArray& x, const ThreadGroup& threads) {
  const int64_t rows = x.rows();
  const int64_t cols = x.cols();
  if (rows <= 1 || cols <= 1) return DenseArray({cols, rows, x.values()}, x.owner());
  ASSIGN_OR_RETURN(DenseMatrix result, AllocateDense({cols, rows, x.type()}, threads.context()));
  constexpr int64_t kTileSize = 32;  // The lines of a tile of both arrays fit the L1 cache.
  const int64_t tiles_per_row = CeilDiv(cols, kTileSize);
  const auto copy_tiles = [&](int64_t begin, int64_t end) {
    WithType(x.type(), [&]<typename T>(T) {
      const T* const input = x.values().as<T>().data();
      T* const output = result.values.mutable_view().as<T>().data();
      for (int64_t tile = begin; tile < end; ++tile) {
        const int64_t first_row = tile / tiles_per_row * kTileSize;
        const int64_t row_end = std::min(rows, first_row + kTileSize);
        const int64_t first_col = tile % tiles_per_row * kTileSize;
        for (int64_t j = first_col; j < std::min(cols, first_col + kTileSize); ++j) {
          for (int64_t i = first_row; i < row_end; ++i) output[j * rows + i] = input[i * cols + j];
        }
      }
    });
  };
  RETURN_IF_ERROR(LimitThreadsForValues(threads, rows * cols)
                      .ForEachRange(CeilDiv(rows, kTileSize) * tiles_per_row,
                                    kBlockValues / (kTileSize * kTileSize), copy_tiles,
                                    kFullProgressRange));
  return DenseArray(std::move(result));
}

// Returns the index of the entry of `x` at (row, column), or -1.
int64_t FindStoredEntry(const CsrMatrix& x, int64_t row, int64_t column) {
  const int32_t* const columns = x.columns().data();
  int64_t index = x.row_offsets()[row];
  int64_t count = x.row_offsets()[row + 1] - index;
  if (count == 0) return -1;
  // Unlike std::lower_bound, this search has no branch on the columns.
  for (; count > 1; count -= count / 2) index += count / 2 * (columns[index + count / 2] <= column);
  return columns[index] == column ? index : -1;
}

}  // namespace

absl::StatusOr<Array> TransposeArray(const Array& x, const ThreadGroup& threads) {
  const auto* matrix = std::get_if<CsrMatrix>(&x);
  if (matrix == nullptr) return TransposeDense(std::get<DenseArray>(x), threads);
  return FormCache::GetMatrix(*matrix, {FormKind::kTransposed}, [&]() -> absl::StatusOr<CsrMatrix> {
    const Shape shape = TransposeIf(matrix->shape(), true);
    RETURN_IF_ERROR(CheckShape(shape, "the transpose"));
    RETURN_IF_ERROR(ReserveMemory(threads.context(), shape.bytes()));
    CancellationPoller poller(threads.context());
    return Transpose(*matrix, poller);
  });
}

absl::StatusOr<Array> SliceRows(const Array& x, const ArrayOptions& options,
                                const ThreadGroup& threads) {
  const ArrayView view = ArrayView::FromArray(x);
  const int64_t begin = options.row_begin;
  const int64_t end = options.row_end.value_or(view.rows);
  if (begin < 0 || begin > end || end > view.rows) {
    return InvalidArgument("row_begin is ", begin, " and row_end is ", end,
                           ", but 0 ≤ row_begin ≤ row_end ≤ ", view.rows, " must hold");
  }
  if (end - begin == view.rows) return x;
  if (view.sparse) return TransformRows({.x = view.sparse->view(), .rows = {begin, end}}, threads);
  // A slice that shared the values would retain all of them.
  const Values values = view.values.slice(begin * view.cols, end * view.cols);
  return CastEntries({end - begin, view.cols, values}, view.type(), threads);
}

absl::StatusOr<Array> ReshapeArray(const DenseArray& x, const ArrayOptions& options) {
  if (!options.rows && !options.cols) return InvalidArgument("reshape requires rows or cols");
  const int64_t size = x.values().size;
  const auto infer_from = [size](int64_t other) { return other > 0 ? size / other : 0; };
  const DenseView view{options.rows.value_or(infer_from(options.cols.value_or(0))),
                       options.cols.value_or(infer_from(options.rows.value_or(0))), x.values()};
  RETURN_IF_ERROR(CheckView(view, "the reshaped array"));
  return DenseArray(view, x.owner());
}

absl::StatusOr<Array> ExtractDiagonal(const CsrMatrix& x, int64_t offset,
                                      const ThreadGroup& threads) {
  offset = std::clamp(offset, -x.rows(), x.cols());
  const int64_t first_row = std::max<int64_t>(-offset, 0);
  const int64_t size = std::min(x.rows(), x.cols() - offset) - first_row;
  const bool is_pattern = x.type() == ValueType::kPattern;
  ASSIGN_OR_RETURN(
      DenseMatrix result,
      AllocateDense({size, 1, is_pattern ? ValueType::kF64 : x.type()}, threads.context()));
  const auto extract_block = [&](int64_t begin, int64_t end) {
    WithType(x.type(), [&]<typename T>(T) {
      const T* const values = x.values().as<T>().data();
      T* const output = result.values.mutable_view().as<T>().data();
      for (int64_t i = begin; i < end; ++i) {
        const int64_t index = FindStoredEntry(x, first_row + i, first_row + i + offset);
        output[i] = index < 0 ? T{0} : is_pattern ? T{1} : values[index];
      }
    });
  };
  RETURN_IF_ERROR(threads.LimitThreadCount(size).ForEachRange(size, kBlockValues, extract_block,
                                                              kFullProgressRange));
  return DenseArray(std::move(result));
}

absl::StatusOr<Array> ExtractTriangle(const CsrMatrix& x, const ArrayOptions& options,
                                      const ThreadGroup& threads) {
  if (options.triangle == Triangle::kFull) {
    return InvalidArgument("the operation triangle requires a triangle other than full");
  }
  const TriangleOperator triangle = TriangleOperator::FromOptions(
      {.triangle = options.triangle, .diagonal_offset = options.diagonal_offset});
  return TransformRows({x.view(), {triangle}}, threads);
}

absl::StatusOr<Array> PruneMatrix(const CsrMatrix& x, const ArrayOptions& options,
                                  const ThreadGroup& threads) {
  RETURN_IF_ERROR(CheckPruning(options.threshold, options.top_k, options.smallest, x.type()));
  if (options.threshold == 0 && options.top_k == 0) {
    return options.drop_zeros ? DropZeros(x, threads) : x;
  }
  RowTransform transform{x.view()};
  if (options.threshold > 0 || options.drop_zeros) {
    transform.operators.emplace_back(PruneOperator{options.threshold, x.type()});
  }
  if (options.top_k > 0) {
    transform.operators.emplace_back(TopKOperator{options.top_k, options.smallest});
  }
  return TransformRows(transform, threads);
}

absl::StatusOr<Array> DropZeros(const CsrMatrix& x, const ThreadGroup& threads) {
  if (x.type() == ValueType::kPattern) return x;
  const kernels::ArrayLoop has_no_zeros =
      kernels::GetArrayLoops().get_loop(kernels::ArrayFunction::kHasNoZeros, x.type());
  std::atomic<bool> has_zero = false;
  const auto search_block = [&](int64_t begin, int64_t end) {
    if (!has_zero &&
        !has_no_zeros(GetValueAddress(x.values(), begin), nullptr, end - begin, nullptr)) {
      has_zero = true;
    }
  };
  RETURN_IF_ERROR(LimitThreadsForValues(threads, x.nnz())
                      .ForEachRange(x.nnz(), kBlockValues, search_block, kFullProgressRange));
  if (!has_zero) return x;
  return TransformRows({x.view(), {PruneOperator{0, x.type()}}}, threads);
}

}  // namespace sparsewire
