// The operands and options of SpGEMM, shared by the library, the RPC interface and the CLI.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "sparsewire/names.h"
#include "sparsewire/types.h"

namespace sparsewire {

// How the speedup over the best scalar kernels is measured: on a few row blocks if the sampler's
// time budget allows it, on all rows, or not at all.
enum class Baseline : uint8_t { kSampled, kFull, kNone };

template <>
struct Names<Baseline> {
  static constexpr const char* kTypeName = "baseline";
  static constexpr std::array kNames = {"sampled", "full", "none"};
};

// The part of a result that is kept. The strict triangles exclude the diagonal.
enum class Triangle : uint8_t { kFull, kUpper, kLower, kStrictUpper, kStrictLower };

template <>
struct Names<Triangle> {
  static constexpr const char* kTypeName = "triangle";
  static constexpr std::array kNames = {"full", "upper", "lower", "strict-upper", "strict-lower"};
};

// How entry (i, j) compares row i of A with column j of B. Jaccard and Dice compare their sparsity
// patterns as sets, and the cosine compares their values.
enum class Similarity : uint8_t { kNone, kJaccard, kCosine, kDice };

template <>
struct Names<Similarity> {
  static constexpr const char* kTypeName = "similarity";
  static constexpr std::array kNames = {"none", "jaccard", "cosine", "dice"};
};

// The operands of one SpGEMM. `Matrix` is a CsrMatrix, a Shape, or a reference to a matrix.
template <typename Matrix>
struct BasicOperands {
  Matrix a;
  Matrix b;
  std::optional<Matrix> third;   // The product is A·B·third, as in R·A·P.
  std::optional<Matrix> mask;    // Only its sparsity pattern is used.
  std::optional<Matrix> addend;  // The C of αAB + βC, where + is the semiring's add.
};

// Each result row is masked, then scaled and added to the addend, then restricted to the triangle,
// then pruned, then reduced to its top k entries.
struct SpGEMMOptions {
  // Whether entries are dropped by value, so that the entry count cannot be derived from patterns.
  bool Prunes() const { return threshold > 0 || drop_zeros; }

  // Whether entries are dropped by their position relative to the diagonal.
  bool DropsDiagonals() const { return triangle != Triangle::kFull || drop_diagonal; }

  // Whether the similarity ignores the values of the operands.
  bool ComparesSets() const {
    return similarity == Similarity::kJaccard || similarity == Similarity::kDice;
  }

  // Whether α differs from 1.
  bool ScalesProduct() const { return alpha != 1 || alpha_imag != 0; }

  // Whether the policy can run the tiled kernel. If not, a positive `tile_width` is rejected.
  bool UsesTileWidth() const { return policy == "auto" || policy == "tiled"; }

  bool transpose_a = false;
  bool transpose_b = false;
  bool conjugate_a = false;  // With transpose_a, gives the conjugate transpose.
  bool conjugate_b = false;
  Semiring semiring = Semiring::kPlusTimes;
  // Gives an f32 or f64 result. Excludes other semirings, a third factor, alpha and an addend.
  Similarity similarity = Similarity::kNone;
  bool complement_mask = false;
  double alpha = 1;
  double beta = 1;
  double alpha_imag = 0;  // The imaginary parts. If either is nonzero, the result is complex.
  double beta_imag = 0;
  Triangle triangle = Triangle::kFull;
  bool drop_diagonal = false;
  // For `triangle` and `drop_diagonal`, the diagonal is the entries (i, i + diagonal_offset). If A
  // is a slice of the rows of a larger matrix, this is the index of its first row.
  int64_t diagonal_offset = 0;
  double threshold = 0;  // Keeps |c| ≥ threshold, rounded to the result type; 0 keeps all.
  bool drop_zeros = false;
  int64_t top_k = 0;      // Keeps each row's k largest signed values; 0 keeps all.
  bool smallest = false;  // top_k keeps the smallest values instead.
  // Orders each row by rank in the top k, not by column. Requires SpGEMMUnsorted().
  bool sort_by_value = false;
  bool sum = false;  // Returns the sum of all entries, as a 1×1 f64, i64 or c128 matrix.

  Backend backend = Backend::kAuto;
  std::string policy = "auto";  // "auto", or a policy from MachineInfo::kernels.
  // Columns per tile of the `tiled` policy; 0 derives it from the cache size.
  int64_t tile_width = 0;
  int threads = 0;  // 0 selects Executor::concurrency(); 1 uses only the calling thread.
  Baseline baseline = Baseline::kSampled;
};

}  // namespace sparsewire
