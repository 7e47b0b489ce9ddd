// Defines the IsaKernelTable of one instruction set. Compiled once for each.
#include "kernels/kernel_table.h"

#include <array>

#include "kernels/spgemm/entry_points.h"

namespace sparsewire::kernels::SPARSEWIRE_ISA {

// To add an SpGEMM kernel, define it in a source file in spgemm/ and append its name here.
// Selection, tuning, tests, benchmarks and `sparsewire info` all iterate over this list.
#define SPARSEWIRE_SPGEMM_KERNELS \
  kAdaptive, kIndexed, kContiguous, kTiled, kExpand, kRanked, kBlocked, kMasked, kInner

extern const SpGEMMKernel SPARSEWIRE_SPGEMM_KERNELS;
extern const spmm::KernelTable kSpMMKernelTable;
extern const SpGEMMKernel kGeneral;
extern const spmm::TypedKernel kGeneralSpMMKernel;

template <const SpGEMMKernel&... kKernels>
constexpr std::array kAddressesOf = {&kKernels...};

// Constant-initialized, so that no instruction of this ISA runs before the CPU has been probed.
extern constinit const IsaKernelTable kKernelTable = {
    .isa = SPARSEWIRE_ISA_NAME,
    .backend = Backend::SPARSEWIRE_BACKEND,
    .spgemm_kernels = kAddressesOf<SPARSEWIRE_SPGEMM_KERNELS>,
    .spmm = &kSpMMKernelTable,
    .general_spgemm = &kGeneral,
    .general_spmm = &kGeneralSpMMKernel,
    .count_products = CountProducts,
    .measure_rows = MeasureRows,
    .count_shifted_products = CountShiftedProducts,
    .count_skipped_products = CountSkippedProducts,
    .pack_rows = PackRows,
    .write_row_records = WriteRowRecords,
    .all_finite = AreValuesFinite,
    .symbolic_workspace = &kSymbolicWorkspace,
    .count_entries = CountEntries,
    .apply_index_map = ApplyIndexMap,
    .keep_top_k = KeepTopK,
    .clip_workspace = &kClipWorkspace,
    .multiply_clipped = MultiplyClipped,
};

}  // namespace sparsewire::kernels::SPARSEWIRE_ISA
