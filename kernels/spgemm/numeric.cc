// The numeric phase of a plan with short rows, from a precomputed ProductIndexMap. Each entry of C
// is an inner product with listed operands. Entries with the same number of terms are computed in
// adjacent SIMD lanes, so no branch depends on the pattern and each sum is stored once.
//
// Workspace: none.
// Preconditions: nnz(A) and nnz(B) are below ProductIndexMap::kMaxEntries.
#include <cassert>
#include <cstdint>
#include <utility>

#include "kernels/simd/simd.h"
#include "kernels/spgemm/algorithm.h"
#include "kernels/spgemm/entry_points.h"

namespace sparsewire::kernels::SPARSEWIRE_ISA {

namespace {

// Computes the entries of `run`, and advances cursor.terms and cursor.targets past it.
template <typename S, bool kPacked>
[[gnu::noinline]] void SumRun(const SpGEMMArguments& args, const ProductIndexMap::Run& run,
                              void* values, ProductIndexMap& cursor) {
  constexpr int kSlice = ProductIndexMap::kSlice;
  constexpr int kThinSlice = ProductIndexMap::kThinSlice;
  assert(run.terms > 0);
  const RunArrays<S, kPacked> arrays{.a = GetValues<S>(args.a) + run.a_base,
                                     .b = GetValues<S>(args.b) + run.b_base,
                                     .c = static_cast<typename S::Sum*>(values) + run.c_base,
                                     .term_count = run.terms,
                                     .a_bits = run.a_bits,
                                     .a_mask = (1U << run.a_bits) - 1};
  const int64_t words_per_entry = arrays.kWordsPerTerm * arrays.term_count;
  const uint32_t* words = cursor.terms;
  const uint16_t* targets = cursor.targets;
  const uint16_t* const end = targets + run.entries;
  for (; end - targets >= kSlice; targets += kSlice) {
    SumSlice(arrays, words, targets);
    words += kSlice * words_per_entry;
  }
  for (; end - targets >= kThinSlice; targets += kThinSlice) {
    SumTermsScalar<kThinSlice>(arrays, words, targets, std::make_index_sequence<kThinSlice>());
    words += kThinSlice * words_per_entry;
  }
  for (; targets != end; ++targets, words += words_per_entry) {
    SumTermsScalar<1>(arrays, words, targets, std::make_index_sequence<1>());
  }
  cursor.terms = words;
  cursor.targets = targets;
}

}  // namespace

bool AreValuesFinite(ValueType type, const void* values, int64_t count) {
  if (type == ValueType::kF32) return AreAllFinite(static_cast<const float*>(values), count);
  return type != ValueType::kF64 || AreAllFinite(static_cast<const double*>(values), count);
}

void ApplyIndexMap(const SpGEMMArguments& args, const ProductIndexMap& map, void* values) {
  assert(args.a.nnz < ProductIndexMap::kMaxEntries && args.b.nnz < ProductIndexMap::kMaxEntries);
  DispatchSemiring(args.semiring, args.type, [&]<typename S>(S) {
    ProductIndexMap cursor = map;
    for (const ProductIndexMap::Run& run : map.runs) {
      if (run.a_bits > 0) {
        SumRun<S, true>(args, run, values, cursor);
      } else {
        SumRun<S, false>(args, run, values, cursor);
      }
    }
  });
}

}  // namespace sparsewire::kernels::SPARSEWIRE_ISA
