// Implements the BSR conversions. They copy one row of a block at a time, as bytes of any type.
#include "core/matrix/bsr.h"

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <numeric>
#include <type_traits>
#include <utility>
#include <vector>

#include "core/base/status.h"
#include "core/matrix/validate.h"

namespace sparsewire {
namespace {

// Calls `function(size)`, with a compile-time constant if `size` is one of kSizes.
template <int64_t... kSizes, typename Function>
void WithConstantSize(int64_t size, const Function& function) {
  const bool is_constant =
      ((size == kSizes && (function(std::integral_constant<int64_t, kSizes>()), true)) || ...);
  if (!is_constant) function(size);
}

// The common widths of a block, in columns and in bytes.
void WithBlockWidth(int64_t cols, const auto& function) {
  WithConstantSize<2, 3, 4, 6>(cols, function);
}
void WithBlockRowBytes(int64_t bytes, const auto& function) {
  WithConstantSize<8, 12, 16, 24, 32, 48>(bytes, function);
}

// Returns the indices of the blocks, with each block row in column order.
Buffer<int64_t> SortBlocks(const CsrView& pattern, RowOrder row_order) {
  Buffer<int64_t> order(std::ssize(pattern.columns));
  std::iota(order.begin(), order.end(), int64_t{0});
  if (row_order == RowOrder::kCanonical) return order;
  for (int64_t row = 0; row < pattern.rows; ++row) {
    std::ranges::sort(order.data() + pattern.row_offsets[row],
                      order.data() + pattern.row_offsets[row + 1], {},
                      [&](int64_t block) { return int64_t{pattern.columns[block]}; });
  }
  return order;
}

// Calls `visit(block, row in the block)` for each row of each block, in the order of CSR.
void ForEachBlockRow(std::span<const int64_t> offsets, int64_t height, const auto& visit) {
  for (size_t block_row = 0; block_row + 1 < offsets.size(); ++block_row) {
    const int64_t begin = offsets[block_row];
    const int64_t end = offsets[block_row + 1];
    for (int64_t row = 0; row < height; ++row) {
      for (int64_t block = begin; block < end; ++block) visit(block, row);
    }
  }
}

// Fills `pattern`, and returns whether `matrix` consists of full blocks.
bool FindFullBlocks(const CsrMatrix& matrix, BlockSize size, CsrArrays& pattern) {
  int64_t block_count = pattern.row_offsets[0] = 0;
  const auto width = static_cast<int32_t>(size.cols);
  for (int64_t block_row = 0; block_row < pattern.rows; ++block_row) {
    const std::span<const int32_t> columns = matrix.columns_of(block_row * size.rows);
    for (int64_t row = 1; row < size.rows; ++row) {
      if (!std::ranges::equal(columns, matrix.columns_of(block_row * size.rows + row)))
        return false;
    }
    if (columns.size() % width != 0) return false;
    for (size_t i = 0; i < columns.size(); i += width) {
      if (columns[i] % width != 0 || columns[i + width - 1] - columns[i] != width - 1) return false;
      pattern.columns[block_count++] = columns[i] / width;
    }
    pattern.row_offsets[block_row + 1] = block_count;
  }
  return true;
}

}  // namespace

absl::StatusOr<CsrMatrix> ConvertFromBsr(const CsrView& pattern, BlockSize size, Values values,
                                         absl::string_view name) {
  ASSIGN_OR_RETURN(const RowOrder row_order, CsrValidator(pattern.cols).Finish(pattern, name));
  const Shape shape{pattern.rows * size.rows, pattern.cols * size.cols,
                    std::ssize(pattern.columns) * size.rows * size.cols, values.type};
  RETURN_IF_ERROR(CheckShape(shape, name));
  RETURN_IF_ERROR(CheckValueCount(values, shape.nnz, name));
  const Buffer<int64_t> order = SortBlocks(pattern, row_order);
  CsrArrays result(shape);
  int64_t* offset = result.row_offsets.data();
  *offset = 0;
  for (int64_t block_row = 0; block_row < pattern.rows; ++block_row) {
    const int64_t block_count = pattern.row_offsets[block_row + 1] - pattern.row_offsets[block_row];
    for (int64_t row = 0; row < size.rows; ++row, ++offset) {
      offset[1] = offset[0] + block_count * size.cols;
    }
  }
  WithBlockWidth(size.cols, [&](auto width) {
    int32_t* to = result.columns.data();
    ForEachBlockRow(pattern.row_offsets, size.rows, [&](int64_t i, int64_t) {
      const int64_t first = pattern.columns[order[i]] * width;
      for (int64_t j = 0; j < width; ++j) *to++ = static_cast<int32_t>(first + j);
    });
  });
  if (values.type != ValueType::kPattern) {
    WithBlockRowBytes(size.cols * BytesPerValue(values.type), [&](auto bytes) {
      const auto* const from = static_cast<const std::byte*>(values.data);
      auto* to = static_cast<std::byte*>(result.values.mutable_view().data);
      ForEachBlockRow(
          pattern.row_offsets, size.rows,
          [&, from, indices = order.data(), height = size.rows](int64_t i, int64_t row) {
            std::memcpy(std::exchange(to, to + bytes), from + (indices[i] * height + row) * bytes,
                        bytes);
          });
    });
  }
  if (row_order == RowOrder::kCanonical) return CsrMatrix::AdoptCanonical(std::move(result));
  return CsrMatrix::Adopt(std::move(result), name);  // Sums repeated blocks.
}

std::optional<BsrArrays> TryConvertToBsr(const CsrMatrix& matrix, BlockSize size) {
  if (matrix.rows() % size.rows != 0 || matrix.cols() % size.cols != 0) return std::nullopt;
  const int64_t block_count = matrix.nnz() / (size.rows * size.cols);
  CsrArrays pattern(
      {matrix.rows() / size.rows, matrix.cols() / size.cols, block_count, ValueType::kPattern});
  if (!FindFullBlocks(matrix, size, pattern)) return std::nullopt;
  DenseMatrix blocks({block_count, size.rows * size.cols, matrix.type()});
  WithBlockRowBytes(size.cols * BytesPerValue(matrix.type()), [&](auto bytes) {
    const auto* from = static_cast<const std::byte*>(matrix.values().data);
    auto* const to = static_cast<std::byte*>(blocks.mutable_view().values.data);
    ForEachBlockRow(pattern.row_offsets, size.rows,
                    [&, to, height = size.rows](int64_t block, int64_t row) {
                      std::memcpy(to + (block * height + row) * bytes,
                                  std::exchange(from, from + bytes), bytes);
                    });
  });
  return BsrArrays{std::move(pattern), std::move(blocks)};
}

}  // namespace sparsewire
