// Divides rows of A into chunks whose products fit the buffer of the `expand` kernel.
//
// Preconditions: args.strip_products is set.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "kernels/common/target.h"
#include "kernels/spgemm/entry_points.h"
#include "kernels/spgemm/kernel.h"
#include "kernels/spgemm/product_buffer.h"

namespace sparsewire::kernels::SPARSEWIRE_ISA {

// A chunk ends once it reaches both minimums: few products keep it in the L1 cache, but it needs
// enough rows to fill SIMD lanes with rows of similar length. An out-of-order core hides the L2
// cache's latency, so it gains from larger chunks.
inline constexpr int64_t kMinChunkProducts = kInOrder ? 640 : 3072;
inline constexpr int64_t kMinChunkRows = kInOrder ? 24 : 64;
inline constexpr int64_t kMaxChunkProducts = kInOrder ? 3072 : 8192;

// The limit on a chunk's products plus entries of A. A longer row bypasses the buffer, and is long
// enough to amortize clearing a bitmap of all columns.
inline int64_t GetBufferCapacity(const SpGEMMArguments& args) {
  const int64_t max_strip_size = args.max_strip_products + args.max_strip_entries;
  return std::max(std::min(kMaxChunkProducts, args.products + args.a.nnz),
                  std::min(max_strip_size, std::max<int64_t>(8192, args.b.cols / 128)));
}

class ChunkPartitioner {
 public:
  explicit ChunkPartitioner(const SpGEMMArguments& args)
      : args_(args), capacity_(GetBufferCapacity(args)) {}

  // Returns the number of leading `rows` that form the next chunk, and an upper bound on their
  // products. The number is 0 if the first row alone exceeds the capacity.
  std::pair<int64_t, int64_t> FindNextChunk(RowRange rows) {
    const int64_t* offsets = args_.a.offsets;
    int64_t end = rows.begin;
    int64_t products = 0;
    while (end < rows.end && end - rows.begin + kStripRows <= kMaxChunkRows &&
           (products < kMinChunkProducts || end - rows.begin < kMinChunkRows)) {
      const int64_t next_end = std::min((end / kStripRows + 1) * kStripRows, rows.end);
      const int64_t next_products = products + args_.strip_products[end / kStripRows];
      const int64_t size = next_products + offsets[next_end] - offsets[rows.begin];
      if (size > std::min(capacity_, kMaxChunkProducts)) break;
      end = next_end;
      products = next_products;
    }
    if (end == rows.begin) end = SplitStrip(rows, products);
    return {end - rows.begin, products};
  }

 private:
  // Returns the end of a chunk inside a strip that is too large for one, and adds its `products`.
  int64_t SplitStrip(RowRange rows, int64_t& products) {
    const int64_t strip = rows.begin / kStripRows;
    const int64_t strip_begin = strip * kStripRows;
    const int64_t strip_end = std::min(strip_begin + kStripRows, rows.end);
    if (std::exchange(counted_strip_, strip) != strip) {
      CountProducts(args_, {rows.begin, strip_end}, 1, row_products_ + (rows.begin - strip_begin));
    }
    int64_t end = rows.begin;
    for (; end < strip_end; products += row_products_[end++ - strip_begin]) {
      const int64_t entries = args_.a.offsets[end + 1] - args_.a.offsets[rows.begin];
      const int64_t size = products + row_products_[end - strip_begin] + entries;
      if (size > capacity_ || (end > rows.begin && size > kMaxChunkProducts)) break;
    }
    return end;
  }

  const SpGEMMArguments& args_;
  int64_t capacity_;
  int64_t counted_strip_ = -1;
  int64_t row_products_[kStripRows] = {};  // For each row of counted_strip_.
};

}  // namespace sparsewire::kernels::SPARSEWIRE_ISA
