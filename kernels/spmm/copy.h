// The passes over X and Y around an SpMM: row gather and strip packing, zeroing and prefetching.
//
// Workspace: none.
// Preconditions: see CopyArguments and KernelTable in format.h.
#pragma once

#include <algorithm>
#include <cassert>

#include "kernels/spmm/common.h"

namespace sparsewire::kernels::SPARSEWIRE_ISA::dense {

// The prefetch distance of a copy: twice the number of outstanding misses that the core supports.
inline constexpr int64_t kCopyPrefetchRows = 8;

template <typename T>
inline void CopyTypedRows(const spmm::CopyArguments& caller_args) {
  const spmm::CopyArguments args = caller_args;  // A local copy, which stores cannot alias.
  const T* const source = static_cast<const T*>(args.source);
  T* const destination = static_cast<T*>(args.destination);
  const auto get_source_row = [&](int64_t i) {
    return source + (args.source_rows ? args.source_rows[i] : i) * args.source_stride;
  };
  if (args.width == 1) {
    if constexpr (sizeof(T) > 1) {
      if (args.source_rows != nullptr) {
        return StripMine(PanelLanes<T, 1>(), 0, args.row_count, [&](auto lanes, int64_t first) {
          lanes.Store(destination + first, lanes.GatherRows(source, args.source_rows + first));
        });
      }
    }
    for (int64_t i = 0; i < args.row_count; ++i) {
      destination[i * args.destination_stride] = *get_source_row(i);
    }
    return;
  }
  for (int64_t i = 0; i < args.row_count; ++i) {
    const T* const prefetch_row =
        get_source_row(std::min(i + kCopyPrefetchRows, args.row_count - 1));
    PrefetchLine(prefetch_row);
    PrefetchLine(prefetch_row + args.width - 1);
    if constexpr (sizeof(T) == 1) {
      __builtin_memcpy(destination + i * args.destination_stride, get_source_row(i), args.width);
    } else {
      StripMine(PanelLanes<T, 1>(), 0, args.width, [&](auto lanes, int64_t first) {
        lanes.Store(destination + i * args.destination_stride + first,
                    lanes.Load(get_source_row(i) + first));
      });
    }
  }
}

inline void CopyRows(const spmm::CopyArguments& args, int64_t value_bytes) {
  assert(args.source_rows == nullptr ||
         (args.source_stride == args.width && args.destination_stride == args.width));
  if (value_bytes == sizeof(int8_t)) return CopyTypedRows<int8_t>(args);
  if (value_bytes == sizeof(double)) return CopyTypedRows<double>(args);
  assert(value_bytes == sizeof(int32_t));
  CopyTypedRows<int32_t>(args);
}

inline void ClearValues(void* values, int64_t bytes) {
  constexpr int64_t kWordBytes = sizeof(int32_t);
  assert(bytes % kWordBytes == 0);
  StripMine(PanelLanes<int32_t, 1>(), 0, bytes / kWordBytes, [&](auto lanes, int64_t first) {
    lanes.Store(static_cast<int32_t*>(values) + first, lanes.MakeZero());
  });
}

inline void PrefetchRange(const std::byte* memory, int64_t bytes) {
  if (!kInOrder) return;  // An out-of-order core overlaps the misses by itself.
  for (int64_t i = 0; i < bytes; i += kCacheLineBytes) PrefetchLine(memory + i);
}

}  // namespace sparsewire::kernels::SPARSEWIRE_ISA::dense
