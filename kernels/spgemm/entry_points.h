// Declares the SpGEMM functions of IsaKernelTable, which documents their contracts.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/spgemm/kernel.h"

namespace sparsewire::kernels::SPARSEWIRE_ISA {

// Defined in symbolic.cc.
void CountProducts(const SpGEMMArguments& args, RowRange rows, int64_t step, int64_t* products);
void MeasureRows(const Csr& b, RowRange rows, uint8_t* lengths);
void PackRows(const Csr& b, RowRange rows, PackedRow* packed, BitmapWord* words);
extern const Workspace kSymbolicWorkspace;
int64_t CountEntries(const SpGEMMArguments& args, RowRange rows, std::byte* workspace);

// Defined in row_records.cc.
void WriteRowRecords(const SpGEMMArguments& args, RowRange rows);

// Defined in numeric.cc.
bool AreValuesFinite(ValueType type, const void* values, int64_t count);
void ApplyIndexMap(const SpGEMMArguments& args, const ProductIndexMap& map, void* values);

// Defined in expand_sort.cc.
int64_t CountShiftedProducts(const SpGEMMArguments& args, RowRange rows);

// Defined in masked.cc.
int64_t CountSkippedProducts(const SpGEMMArguments& args, RowRange rows);

// Defined in triangle.cc.
extern const Workspace kClipWorkspace;
void MultiplyClipped(const SpGEMMKernel& kernel, const SpGEMMArguments& args, RowRange rows,
                     std::byte* kernel_workspace, std::byte* clip_workspace, Output& output);

// Defined in top_k.cc.
void KeepTopK(ValueType type, int64_t k, int64_t row_count, const Output& from, Output& to);

}  // namespace sparsewire::kernels::SPARSEWIRE_ISA
