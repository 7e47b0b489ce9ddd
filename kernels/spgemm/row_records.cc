// Converts rows of B from CSR to row records.
//
// Workspace: none.
// Preconditions: args.b_records is set, and its `data` is allocated.
#include <algorithm>
#include <cassert>
#include <cstddef>
#include <cstdint>

#include "kernels/common/semiring.h"
#include "kernels/common/unroll.h"
#include "kernels/spgemm/entry_points.h"
#include "kernels/spgemm/record_view.h"

namespace sparsewire::kernels::SPARSEWIRE_ISA {

namespace {

// Copies from[first..last] to `to` in whole batches, which repeat from[last] as padding. Calls
// `visit(element)` for each element written.
template <typename From, typename To, typename Visit>
[[gnu::always_inline]] inline void CopyBatches(const From* from, int64_t first, int64_t last,
                                               To* to, const Visit& visit) {
  for (; first <= last; first += kBatchSize) {
    [&]<size_t... kIndex>(Indices<kIndex...>) __attribute__((always_inline)) {
      const From elements[] = {from[std::min(first + int64_t{kIndex}, last)]...};
      ((*to++ = static_cast<To>(elements[kIndex]), visit(elements[kIndex])), ...);
    }(BatchIndices());
  }
}

template <typename Column, typename Operand>
void WriteRecords(const Csr b, const RowRecords records, RowRange rows) {
  const int segment_shift = GetSegmentShift(b.cols);
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    const RecordView<Column> record(records, row);
    const int64_t first = b.offsets[row];
    const int64_t last = b.offsets[row + 1] - 1;
    uint64_t segment_mask = 0;
    CopyBatches(b.columns, first, last, record.columns(),
                [&](uint32_t column) { segment_mask |= uint64_t{1} << (column >> segment_shift); });
    record.segment_mask() = segment_mask;
    if (!records.has_values) continue;
    CopyBatches(static_cast<const Operand*>(b.values), first, last,
                record.template values<Operand>(), [](Operand) {});
  }
}

}  // namespace

void WriteRowRecords(const SpGEMMArguments& args, RowRange rows) {
  assert(0 <= rows.begin && rows.end <= args.b.rows);
  DispatchColumnType(args.b.cols, [&]<typename Column>(Column) {
    DispatchOperandType<PlusTimes>(args.type, [&]<typename S>(S) {
      WriteRecords<Column, typename S::Operand>(args.b, args.b_records, rows);
    });
  });
}

}  // namespace sparsewire::kernels::SPARSEWIRE_ISA
