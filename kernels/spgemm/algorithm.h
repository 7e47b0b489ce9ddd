// Adapts an algorithm class to the function pointers of SpGEMMKernel. For a semiring S, such a
// class Algorithm<S> has:
//   a constructor (args, allocator) that allocates its arrays and does not access them;
//   Initialize(), which implements Workspace::initialize;
//   Multiply(rows, output), which implements SpGEMMKernel::multiply;
//   optionally Multiply(rows, c, values), which implements SpGEMMKernel::multiply_numeric.
#pragma once

#include <cassert>
#include <cstddef>
#include <cstdint>

#include "kernels/common/semiring.h"
#include "kernels/common/workspace.h"
#include "kernels/spgemm/kernel.h"

namespace sparsewire::kernels::SPARSEWIRE_ISA {

template <typename S>
const typename S::Operand* GetValues(const Csr& matrix) {
  return static_cast<const typename S::Operand*>(matrix.values);
}

template <typename S>
typename S::Sum* GetValues(const Output& output) {
  return static_cast<typename S::Sum*>(output.values);
}

// Asserts the preconditions that all kernels share.
inline void AssertValidCall([[maybe_unused]] const SpGEMMArguments& args,
                            [[maybe_unused]] RowRange rows,
                            [[maybe_unused]] const std::byte* workspace) {
  assert(args.a.cols == args.b.rows);
  assert(0 <= rows.begin && rows.begin <= rows.end && rows.end <= args.a.rows);
  assert(reinterpret_cast<uintptr_t>(workspace) % kCacheLineBytes == 0);
}

// Implements SpGEMMKernel::should_clip.
inline bool AlwaysClip(const SpGEMMArguments& /*args*/, RowRange /*rows*/) { return true; }

template <template <typename> class Algorithm>
inline constexpr Workspace kWorkspaceOf = {
    .get_bytes =
        [](const SpGEMMArguments& args) {
          WorkspaceAllocator allocator;
          // The size does not depend on the semiring.
          DispatchOperandType<PlusTimes>(
              args.type, [&]<typename S>(S) { static_cast<void>(Algorithm<S>(args, allocator)); });
          return allocator.bytes();
        },
    .initialize =
        [](const SpGEMMArguments& args, std::byte* memory) {
          WorkspaceAllocator allocator(memory);
          DispatchSemiring(args.semiring, args.type,
                           [&]<typename S>(S) { Algorithm<S>(args, allocator).Initialize(); });
        },
};

// As kWorkspaceOf, for a class that does not depend on the semiring.
template <typename Arrays>
inline constexpr Workspace kUntypedWorkspaceOf = {
    .get_bytes =
        [](const SpGEMMArguments& args) {
          WorkspaceAllocator allocator;
          static_cast<void>(Arrays(args, allocator));
          return allocator.bytes();
        },
    .initialize =
        [](const SpGEMMArguments& args, std::byte* memory) {
          WorkspaceAllocator allocator(memory);
          Arrays(args, allocator).Initialize();
        },
};

// Implements SpGEMMKernel::multiply or multiply_numeric, depending on `Results`.
template <template <typename> class Algorithm, typename... Results>
void RunAlgorithm(const SpGEMMArguments& args, RowRange rows, std::byte* workspace,
                  Results... results) {
  AssertValidCall(args, rows, workspace);
  WorkspaceAllocator allocator(workspace);
  DispatchSemiring(args.semiring, args.type, [&]<typename S>(S) {
    Algorithm<S>(args, allocator).Multiply(rows, results...);
  });
}

}  // namespace sparsewire::kernels::SPARSEWIRE_ISA
