// The multi-vector SpMM kernels for the format in format.h, and the table of all SpMM kernels.
//
// MultiplyPanels is row-wise (Gustavson) SpMM with register tiling: its lanes hold vectors. It
// implements `gustavson`, and with blocks of several rows, the outer-product policy `outer`.
//
// Workspace: none.
// Preconditions: groups and steps have the kernel's block size, and are padded for prefetching.
// Steps are aligned to their values. int32 sums cannot overflow.
#include <array>
#include <cassert>
#include <cstdint>
#include <type_traits>

#include "kernels/spmm/common.h"
#include "kernels/spmm/copy.h"
#include "kernels/spmm/csr.h"
#include "kernels/spmm/slices.h"

namespace sparsewire::kernels::SPARSEWIRE_ISA {
namespace dense {
namespace {

using spmm::LaneMapping;
using spmm::Task;

// Loads a word. For an in-order core the load is volatile, so that the compiler keeps it where it
// is written, well ahead of its use.
uint32_t LoadInOrder(const void* word) {
  return *static_cast<std::conditional_t<kInOrder, const volatile uint32_t, const uint32_t>*>(word);
}

// Y = A·X with kRows × 1 blocks, for the lanes.count() vectors from `first_vector` on. One load
// from X serves kRows rows.
template <int kRows, bool kPrefetchX, typename LaneOps>
[[gnu::noinline, gnu::flatten]] bool MultiplyStrip(const Task& caller_task, LaneOps lanes,
                                                   int64_t first_vector) {
  using T = typename LaneOps::Value;
  using Input = InputType<T>;
  constexpr int64_t kValuesOffset = spmm::GetIndexBytes(1, sizeof(uint32_t), sizeof(T));
  constexpr int64_t kStepBytes = kValuesOffset + kRows * int64_t{sizeof(T)};
  const Task task = caller_task;  // A local copy, which stores to Y cannot alias.
  const auto* const x = static_cast<const Input*>(task.x) + first_vector;
  const auto prefetch_row = [&](const auto* row) {
    PrefetchLine(row);
    if constexpr (LaneOps::kSpansLines && sizeof(*row) > 1) PrefetchLine(row + (lanes.count() - 1));
  };
  const std::byte* step = task.steps;
  const uint32_t* group = task.groups;
  // Software pipelining: scalar and vector loads share one port, which stalls while a load waits
  // for its address. So every address is computed one step or one group before it is used.
  const Input* x_row = AddByteOffset<Input>(x, LoadInOrder(step));
  const Input* x_row_to_prefetch = x_row;
  uint32_t step_count = group[0];
  int64_t first_row = group[1];
  auto finite_check = lanes.MakeZero();
  // `sums` is a pack of kRows vector registers, and `a` a pack of the kRows values of a block.
  const auto multiply_group = [&](auto... sums) __attribute__((always_inline)) {
    T* y = static_cast<T*>(task.y) + first_vector + first_row * task.y_stride;
    const std::byte* const steps_end = step + step_count * kStepBytes;
    step_count = LoadInOrder(group + 2);
    first_row = LoadInOrder(group + 3);
    if (kInOrder) PrefetchLine(group + spmm::kPrefetchGroupWords);
    if (kInOrder && task.accumulate) {
      for (int row = 0; row < kRows; ++row) prefetch_row(y + row * task.y_stride);
    }
    for (; step < steps_end; step += kStepBytes) {
      CallWithValues<kRows>([&](int64_t row) { return AddByteOffset<T>(step, kValuesOffset)[row]; },
                            [&](auto... a) __attribute__((always_inline)) {
                              const uint32_t next_offset = LoadInOrder(step + kStepBytes);
                              const uint32_t prefetch_offset =
                                  kPrefetchX ? LoadInOrder(step + spmm::kPrefetchSteps * kStepBytes)
                                             : 0;
                              if (kPrefetchX) prefetch_row(x_row_to_prefetch);
                              const auto x_values = lanes.Load(x_row);
                              x_row = AddByteOffset<Input>(x, next_offset);
                              x_row_to_prefetch = AddByteOffset<Input>(x, prefetch_offset);
                              ((sums = lanes.MultiplyAdd(sums, a, x_values)), ...);
                            });
    }
    // 1×1 blocks have no padding zeros.
    if constexpr (kRows > 1) finite_check = UpdateFiniteCheck(lanes, finite_check, sums...);
    if (task.accumulate) {
      const T* y_row = y;
      ((sums = lanes.Add(sums, lanes.Load(y_row)), y_row += task.y_stride), ...);
    }
    ((lanes.Store(y, sums), y += task.y_stride), ...);
  };
  for (; group != task.groups_end; group += 2) {
    CallWithValues<kRows>([&](int64_t) { return lanes.MakeZero(); }, multiply_group);
  }
  return kRows == 1 || lanes.ReduceSum(finite_check) == 0;
}

template <typename T, int kRows>
bool MultiplyPanels(const Task& task) {
  assert(task.vectors <= task.y_stride && task.groups <= task.groups_end);
  assert(reinterpret_cast<uintptr_t>(task.steps) % sizeof(T) == 0);
  bool all_finite = true;
  StripMine(PanelLanes<T, kRows>(), 0, task.vectors, [&](auto lanes, int64_t first_vector) {
    all_finite &= task.use_prefetch ? MultiplyStrip<kRows, true>(task, lanes, first_vector)
                                    : MultiplyStrip<kRows, false>(task, lanes, first_vector);
  });
  return all_finite;
}

// Calls `instantiate(T{})` for each accumulator type T, in the order of Kernel::GetTypedKernel().
constexpr auto InstantiateForEachType(auto instantiate) {
  return std::array{instantiate(float{}), instantiate(double{}), instantiate(int32_t{})};
}

template <int kRows, int kCols>
constexpr spmm::Kernel MakeSliceKernel(const char* policy, const char* summary,
                                       LaneMapping lane_mapping = LaneMapping::kSlices) {
  const auto instantiate = []<typename T>(T) {
    return spmm::TypedKernel{SliceLanes<T, kRows>::GetMaxCount, MultiplySlices<T, kRows, kCols>};
  };
  return {policy, summary, lane_mapping, kRows, kCols, InstantiateForEachType(instantiate)};
}

template <int kRows>
constexpr spmm::Kernel MakePanelKernel(const char* policy, const char* summary) {
  const auto instantiate = []<typename T>(T) {
    return spmm::TypedKernel{PanelLanes<T, kRows>::GetMaxCount, MultiplyPanels<T, kRows>};
  };
  return {policy, summary, LaneMapping::kPanels, kRows, 1, InstantiateForEachType(instantiate)};
}

constexpr spmm::Kernel MakeCsrKernel(const char* policy, const char* summary) {
  const auto instantiate = []<typename T>(T) {
    return spmm::TypedKernel{PanelLanes<T, 1>::GetMaxCount, MultiplyCsr<T>};
  };
  return {policy, summary, LaneMapping::kCsr, 1, 1, InstantiateForEachType(instantiate)};
}

template <int kRows, int kCols>
constexpr spmm::Kernel kBlocked = MakeSliceKernel<kRows, kCols>(
    "blocked", "register blocks, one block row per lane; for one vector");

template <int kRows>
constexpr spmm::Kernel kOuter =
    MakePanelKernel<kRows>("outer", "outer products into a dense register tile of several rows");

// Selection, tuning, tests and benchmarks all iterate over this table. The kernels of one policy
// must be adjacent, smallest block first.
constexpr spmm::Kernel kKernels[] = {
    MakeSliceKernel<1, 1>("inner", "an inner product for each row and vector",
                          LaneMapping::kInnerProduct),
    MakeSliceKernel<1, 1>("sliced", "one row per lane, with rows sorted by length; for one vector"),
    kBlocked<2, 1>,
    kBlocked<2, 2>,
    kBlocked<3, 1>,
    kBlocked<3, 3>,
    kBlocked<4, 1>,
    kBlocked<4, 2>,
    kBlocked<6, 1>,
    MakePanelKernel<1>("gustavson",
                       "each entry scales a strip of vectors into its row's registers"),
    kOuter<2>,
    kOuter<3>,
    kOuter<4>,
    MakeCsrKernel("csr", "reads the CSR arrays without preparation; for a single use"),
};

}  // namespace
}  // namespace dense

extern constinit const spmm::KernelTable kSpMMKernelTable = {
    .kernels = dense::kKernels,
    .copy_rows = dense::CopyRows,
    .prefetch_range = dense::PrefetchRange,
    .is_in_order = kInOrder,
    .has_variable_lane_count = dense::kHasVariableLaneCount,
};

}  // namespace sparsewire::kernels::SPARSEWIRE_ISA
