// The `expand` policy: expand-sort-compress (ESC), for short rows, and for any row of a very wide
// matrix. The products of a chunk of rows are written to a buffer that stays in the cache, sorted
// by column, and summed. No array of values is as wide as C. Of a sequence of shifted rows (see
// shifted_rows.h), only the first is sorted. For unsorted output, a hash table may replace it.
//
// Workspace: up to 28 bytes for each buffered product, padding for two batches of rows, and 2 bits
// for each column.
// Preconditions: args.strip_products is set. This kernel has no requirements, and is the fallback
// for all others.
#include <algorithm>
#include <cassert>
#include <cstddef>
#include <cstdint>

#include "kernels/spgemm/algorithm.h"
#include "kernels/spgemm/chunk_partitioner.h"
#include "kernels/spgemm/column_hash.h"
#include "kernels/spgemm/entry_points.h"
#include "kernels/spgemm/expand_costs.h"
#include "kernels/spgemm/product_buffer.h"
#include "kernels/spgemm/scaled_rows.h"
#include "kernels/spgemm/shifted_rows.h"

namespace sparsewire::kernels::SPARSEWIRE_ISA {

namespace {

// The leading rows of a chunk from which its fraction of empty rows is estimated.
constexpr int64_t kSampledRows = 16;

template <typename S>
class ExpandSortCompress {
 public:
  using Sum = typename S::Sum;

  ExpandSortCompress(const SpGEMMArguments& args, WorkspaceAllocator& allocator)
      : args_(args),
        partitioner_(args),
        // The buffer is also the scratch memory of MultiplyShiftedRows.
        buffer_(GetBufferCapacity(args), std::min(kStripRows * kMaxShiftedProducts, args.products),
                args.b.cols, allocator),
        hash_(allocator),
        nonempty_a_offsets_(allocator.AllocateArray<int64_t>(kMaxChunkRows + 1)),
        nonempty_row_ends_(allocator.AllocateArray<int64_t>(kMaxChunkRows + 1)) {}

  void Initialize() {}

  void Multiply(RowRange rows, Output& output) {
    assert(args_.strip_products != nullptr || rows.begin == rows.end);
    const auto get_row_ends = [&, first = rows.begin](int64_t row) {
      return output.row_ends + (row - first);
    };
    for (int64_t searched_end = 0; rows.begin < rows.end;) {
      // The search stays close to the rows in use, so that it causes no cache misses of its own.
      if (rows.begin + kStripRows > searched_end) {
        searched_end = std::min(rows.begin + kShiftedRowsPerStep, rows.end);
        const RowRange shifted = FindShiftedRows(args_, {rows.begin, searched_end});
        if (shifted.begin < shifted.end) {
          while (rows.begin < shifted.begin) {
            rows.begin +=
                MultiplyNextRows({rows.begin, shifted.begin}, get_row_ends(rows.begin), output);
          }
          rows.begin = MultiplyShiftedSequence(shifted, rows.end, get_row_ends(rows.begin), output);
          searched_end = 0;
          continue;
        }
      }
      rows.begin += MultiplyNextRows(rows, get_row_ends(rows.begin), output);
    }
  }

 private:
  // Computes one chunk or one long row from the start of `rows`, and returns its row count.
  int64_t MultiplyNextRows(RowRange rows, int64_t* row_ends, Output& output) {
    const auto [row_count, products] = partitioner_.FindNextChunk(rows);
    if (row_count > 0) {
      MultiplyChunk(args_.a.offsets + rows.begin, row_count, products, row_ends, output);
      return row_count;
    }
    MultiplyLongRow(rows.begin, output);
    *row_ends = output.size;
    return 1;
  }

  // Computes the shifted `rows`, and further ones for as long as the sequence continues below
  // `limit`. Returns its end. Only the first row is sorted.
  [[gnu::noinline]] int64_t MultiplyShiftedSequence(RowRange rows, int64_t limit, int64_t* row_ends,
                                                    Output& output) const {
    const int64_t first_row = rows.begin;
    const ShiftedRows<S> sequence = RankFirstRow(first_row);
    while (rows.begin < rows.end) {
      MultiplyShiftedRows(sequence, rows.begin - first_row, rows.end - rows.begin,
                          buffer_.product_values(), output.columns + output.size,
                          GetValues<S>(output) + output.size);
      for (; rows.begin < rows.end; ++rows.begin) *row_ends++ = output.size += sequence.c_length;
      rows.end += CountShiftedRowsAfter(args_, rows.end - 1,
                                        std::min(kShiftedRowsPerStep, limit - rows.end));
    }
    return rows.end;
  }

  // Sorts the columns of the products of `row`, in the buffer.
  ShiftedRows<S> RankFirstRow(int64_t row) const {
    const int64_t first = args_.a.offsets[row];
    const int64_t end = args_.a.offsets[row + 1];
    uint32_t* const columns = buffer_.product_columns();
    ColumnList list{columns};
    ForEachScaledRow<S>(args_, first, end, [&](const ScaledRow<S>& b) {
      list.ExtendBounds(b.columns, b.count);
      ScaleRow<true>(b, args_.b.columns + args_.b.nnz, columns + list.count,
                     buffer_.product_values());
      list.count += b.count;
    });
    uint32_t* const c_columns = columns + list.count;
    uint32_t* const ranks = c_columns + list.count;
    return {.a_columns = args_.a.columns + first,
            .a_values = GetValues<S>(args_.a) + first,
            .a_length = end - first,
            .b_offsets = args_.b.offsets,
            .b_values = GetValues<S>(args_.b),
            .c_columns = c_columns,
            .c_length = buffer_.ranker().RankColumns(list, c_columns, ranks),
            .ranks = ranks};
  }

  void MultiplyChunk(const int64_t* a_offsets, int64_t row_count, int64_t products,
                     int64_t* row_ends, Output& output) {
    const int64_t first = a_offsets[0];
    const int64_t entries = a_offsets[row_count] - first;
    const auto expand_to = [&](uint32_t* columns, Sum* values) {
      if (products > entries * (kShortRowLength + 1)) {
        return ExpandProducts<true>(first, entries, columns, values);
      }
      ExpandProducts<false>(first, entries, columns, values);
    };
    // Empty rows are filtered out only if they are likely to be many.
    const bool filters_rows =
        entries <= row_count || (row_count > kSampledRows &&
                                 3 * ListNonemptyRows(a_offsets, kSampledRows) < 2 * kSampledRows);
    const int64_t kept_rows = filters_rows ? ListNonemptyRows(a_offsets, row_count) : row_count;
    if (filters_rows && kept_rows == entries) {
      // No row of A has more than one entry, so the products are the result.
      expand_to(output.columns + output.size, GetValues<S>(output) + output.size);
      for (int64_t row = 0; row < row_count; ++row) {
        row_ends[row] = output.size + buffer_.entry_offsets()[a_offsets[row + 1] - first];
      }
      output.size = row_ends[row_count - 1];
      return;
    }
    expand_to(buffer_.product_columns(), buffer_.product_values());
    if (UsesHashTable(args_) && ShouldHashRows(a_offsets, row_count)) {
      return HashRows(a_offsets, row_count, row_ends, output);
    }
    if (ShouldSortRowByRow(a_offsets, row_count)) {
      return SortRowByRow(a_offsets, row_count, row_ends, output);
    }
    if (kept_rows == row_count) return buffer_.CompressRows(a_offsets, row_count, row_ends, output);
    int64_t* row_end = nonempty_row_ends_;
    *row_end = output.size;
    buffer_.CompressRows(nonempty_a_offsets_, kept_rows, row_end + 1, output);
    for (int64_t row = 0; row < row_count; ++row) {
      row_end += a_offsets[row + 1] > a_offsets[row] ? 1 : 0;
      row_ends[row] = *row_end;
    }
  }

  // Whether the buffered rows are long enough to gain from HashRows, and none is too long for it.
  bool ShouldHashRows(const int64_t* a_offsets, int64_t row_count) const {
    const auto get_offset = [&](int64_t row) -> int64_t {
      return buffer_.entry_offsets()[a_offsets[row] - a_offsets[0]];
    };
    if (get_offset(row_count) < kMinHashedRowLength * row_count) return false;
    if (get_offset(row_count) <= ColumnHash::kMaxRowLength) return true;
    for (int64_t row = 0; row < row_count; ++row) {
      if (get_offset(row + 1) - get_offset(row) > ColumnHash::kMaxRowLength) return false;
    }
    return true;
  }

  // Appends the buffered rows to `output` without sorting them.
  [[gnu::noinline]] void HashRows(const int64_t* a_offsets, int64_t row_count, int64_t* row_ends,
                                  Output& output) {
    ColumnHash hash = hash_;  // A local copy stays in registers.
    const uint32_t* const entry_offsets = buffer_.entry_offsets();
    const uint32_t* const columns = buffer_.product_columns();
    const Sum* const values = buffer_.product_values();
    uint32_t* const to_columns = output.columns;
    Sum* const to_values = GetValues<S>(output);
    const int64_t first_entry = a_offsets[0];
    int64_t size = output.size;
    for (int64_t row = 0, begin = 0; row < row_count; ++row) {
      const int64_t end = entry_offsets[a_offsets[row + 1] - first_entry];
      size += hash.ReduceRow<S>(columns + begin, values + begin, end - begin, to_columns + size,
                                to_values + size);
      row_ends[row] = size;
      begin = end;
    }
    output.size = size;
    hash_ = hash;
  }

  // The first row of the buffered chunk is the sample for the span.
  bool ShouldSortRowByRow(const int64_t* a_offsets, int64_t row_count) const {
    const uint32_t* const entry_offsets = buffer_.entry_offsets();
    const int64_t first_row_entries = a_offsets[1] - a_offsets[0];
    return IsSortedRowByRow(entry_offsets[a_offsets[row_count] - a_offsets[0]] / row_count, [&] {
      return args_.b.cols <= UINT16_MAX ||
             (entry_offsets[first_row_entries] > 0 &&
              buffer_.ListColumns(0, first_row_entries).HasShortSpan());
    });
  }

  // Appends the buffered rows to `output`, and prefetches the next chunk of A meanwhile.
  [[gnu::noinline]] void SortRowByRow(const int64_t* a_offsets, int64_t row_count,
                                      int64_t* row_ends, Output& output) const {
    const Csr a = args_.a;
    const int64_t first_entry = a_offsets[0];
    const int64_t entries = a_offsets[row_count] - first_entry;
    uint32_t* const to_columns = output.columns;
    Sum* const to_values = GetValues<S>(output);
    int64_t size = output.size;
    for (int64_t row = 0; row < row_count; ++row) {
      PrefetchLaterRows<S>(a, a_offsets + row, row_count, entries);
      size += buffer_.CompressRow(a_offsets[row] - first_entry, a_offsets[row + 1] - a_offsets[row],
                                  to_columns + size, to_values + size);
      row_ends[row] = size;
    }
    output.size = size;
  }

  // Copies `a_offsets` without duplicates to nonempty_a_offsets_. Returns the nonempty row count.
  int64_t ListNonemptyRows(const int64_t* a_offsets, int64_t row_count) const {
    int64_t* last = nonempty_a_offsets_;
    *last = a_offsets[0];
    ForEachUnrolled<4>(row_count, [&]<size_t... kIndex>(int64_t row, Indices<kIndex...>) {
      const int64_t offsets[] = {a_offsets[row], a_offsets[row + kIndex + 1]...};
      ((last += offsets[kIndex + 1] > offsets[kIndex] ? 1 : 0, *last = offsets[kIndex + 1]), ...);
    });
    return last - nonempty_a_offsets_;
  }

  // Writes the products of the entries [first, first + entries) of A, and the buffer's
  // entry_offsets().
  template <bool kLongRows>
  [[gnu::noinline, gnu::flatten]] void ExpandProducts(int64_t first, int64_t entries,
                                                      uint32_t* columns, Sum* values) const {
    uint32_t* entry_offset = buffer_.entry_offsets();
    const uint32_t* const b_columns_end = args_.b.columns + args_.b.nnz;
    int64_t size = *entry_offset = 0;
    ForEachScaledRow<S, kLongRows>(
        args_, first, first + entries,
        [&](const ScaledRow<S>& row) {
          ScaleRow<kLongRows>(row, b_columns_end, columns, values);
          columns += row.count;
          values += row.count;
        },
        [&](int64_t length) { *++entry_offset = static_cast<uint32_t>(size += length); });
  }

  // Computes a row without the buffer, in two passes over B: the first sets its columns in a
  // bitmap, and the second adds each product to the output entry at its column's rank.
  [[gnu::noinline]] void MultiplyLongRow(int64_t row, Output& output) const {
    const int64_t first = args_.a.offsets[row];
    const int64_t end = args_.a.offsets[row + 1];
    const RankBitmap bitmap = buffer_.ranker().full_bitmap();
    const int64_t word_count = args_.b.cols / 64 + 1;
    bitmap.ClearWords(0, word_count);
    ForEachScaledRow<S>(args_, first, end,
                        [&](const ScaledRow<S>& b) { bitmap.SetBits(b.columns, b.count); });
    const int64_t size = bitmap.ComputePrefixCounts(0, word_count);
    uint32_t* const to_columns = output.columns + output.size;
    Sum* const to_values = GetValues<S>(output) + output.size;
    // Sequential stores bring the lines into the cache without reading them from memory.
    FillArray(to_columns, size, 0U);
    FillArray(to_values, size, S::kIdentity);
    ForEachScaledRow<S>(args_, first, end, [&](const ScaledRow<S>& b) {
      bitmap.ForEachRank(
          b.count, [&](int64_t i) { return LocateBit(b.columns[i]); },
          [&](int64_t i, size_t rank) {
            to_columns[rank] = b.columns[i];
            to_values[rank] = S::Add(to_values[rank], S::Multiply(b.factor, b.values[i]));
          });
    });
    output.size += size;
  }

  const SpGEMMArguments& args_;
  ChunkPartitioner partitioner_;
  ProductBuffer<S> buffer_;
  ColumnHash hash_;
  int64_t* nonempty_a_offsets_;  // Both are indexed by the nonempty rows of a chunk.
  int64_t* nonempty_row_ends_;
};

// Clipped rows are never recognized as shifted, which saves more than clipping does.
bool ShouldClipRows(const SpGEMMArguments& args, RowRange rows) {
  rows.end = std::min(rows.end, rows.begin + 2 * kShiftedRowsPerStep);
  return FindShiftedRows(args, rows).begin == rows.end;
}

}  // namespace

int64_t CountShiftedProducts(const SpGEMMArguments& args, RowRange rows) {
  int64_t products = 0;
  while (true) {
    const RowRange shifted = FindShiftedRows(args, rows);
    if (shifted.begin == rows.end) return products;
    // The sequence contains the first strip that begins in it.
    const int64_t strip = (shifted.begin + kStripRows - 1) / kStripRows;
    products += args.strip_products[strip] / kStripRows * (shifted.end - shifted.begin);
    rows.begin = shifted.end;
  }
}

extern constinit const SpGEMMKernel kExpand = {
    .policy = "expand",
    .summary =
        "expand-sort-compress: sorting networks for short rows, bitmap ranking for long ones",
    .requirements = 0,
    .workspace = &kWorkspaceOf<ExpandSortCompress>,
    .estimate_cost_features = EstimateExpandFeatures,
    .cost_terms = kExpandCostTerms,
    .multiply = RunAlgorithm<ExpandSortCompress>,
    .should_clip = ShouldClipRows,
};

}  // namespace sparsewire::kernels::SPARSEWIRE_ISA
