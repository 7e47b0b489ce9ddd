// In-process Y = αA·X + βZ for a sparse A and a dense X: SpMV for one vector, SpMM for several.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "sparsewire/context.h"
#include "sparsewire/csr_matrix.h"
#include "sparsewire/dense_matrix.h"
#include "sparsewire/machine.h"
#include "sparsewire/options.h"
#include "sparsewire/reorder.h"
#include "sparsewire/report.h"

namespace sparsewire {

inline constexpr int64_t kMaxVectors = int64_t{1} << 20;
inline constexpr int64_t kMaxIterations = int64_t{1} << 30;

// The quantity that is divided equally among threads.
enum class Split : uint8_t { kNonzeros, kRows };

template <>
struct Names<Split> {
  static constexpr const char* kTypeName = "split";
  static constexpr std::array kNames = {"nonzeros", "rows"};
};

// The loop order, named after the operand whose tile stays in the cache while the other operands
// are streamed: Y (output), A (weight) or X (input).
enum class Stationary : uint8_t { kAuto, kOutput, kWeight, kInput };

template <>
struct Names<Stationary> {
  static constexpr const char* kTypeName = "stationary operand";
  static constexpr std::array kNames = {"auto", "output", "weight", "input"};
};

// Options that determine how A is prepared. A layout is a copy of A in the storage format of one
// kernel; the policy `csr` needs none.
struct SpMMLayoutOptions {
  bool transpose_a = false;
  Backend backend = Backend::kAuto;
  std::string policy = "auto";  // Or a policy from GetSpMMKernelInfo().
  int block_rows = 0;           // The register block of `blocked` or `outer`; 0 is automatic.
  int block_cols = 0;
  int64_t tile_width = 0;  // Columns of A in a cache block; 0 is automatic.
  Reorder reorder = Reorder::kNone;
  Stationary stationary = Stationary::kAuto;
  bool conjugate_a = false;

  // An empty row of A gives the identity of the add operator: 0, or for min and max the largest and
  // the lowest value of Y's type. In an integer X, that value likewise stands for infinity.
  Semiring semiring = Semiring::kPlusTimes;

  bool operator==(const SpMMLayoutOptions&) const = default;

  // Returns the name of the first option that overrides the automatic selection, or null.
  const char* FindForcedOption() const {
    if (policy != "auto") return "policy";
    if (block_rows != 0) return "block_rows";
    if (block_cols != 0) return "block_cols";
    if (tile_width != 0) return "tile_width";
    return stationary != Stationary::kAuto ? "stationary" : nullptr;
  }

  bool ForcesLayout() const { return FindForcedOption() != nullptr; }
};

// Options of one multiplication by a prepared matrix.
struct SpMMRunOptions {
  // Whether α differs from 1.
  bool ScalesProduct() const { return alpha != 1 || alpha_imag != 0; }

  // Repeats X ← αA·X + βZ with the same Z. Above 1, A must be square, and Y not i32.
  int64_t iterations = 1;
  Split split = Split::kNonzeros;
  int threads = 0;  // 0 uses all available threads; 1 uses only the calling thread.
  Baseline baseline = Baseline::kSampled;

  // As in SpGEMMOptions: α and β require a semiring whose add operator is plus, and β an addend.
  double alpha = 1;
  double beta = 1;
  double alpha_imag = 0;
  double beta_imag = 0;
};

struct SpMMOptions {
  SpMMLayoutOptions layout;
  SpMMRunOptions run;
};

// `products` is nnz(A) × vectors × iterations, and `nnz` is the size of Y. compute_seconds()
// excludes prepare_seconds.
struct SpMMReport : Report {
  // Returns prepare_seconds divided by the time of one iteration.
  double prepare_multiplies() const {
    return compute_seconds() > 0
               ? prepare_seconds * static_cast<double>(iterations) / compute_seconds()
               : 0;
  }

  int64_t vectors = 0;
  int64_t iterations = 1;
  double prepare_seconds = 0;  // The duration of SpMMPlan::Prepare().
  int block_rows = 1;          // The register block of the selected kernel.
  int block_cols = 1;
  int64_t tile_width = 0;  // Columns of A in a cache block; 0 without cache blocking.
  double fill = 1;         // Stored values, including padding zeros, per entry of A.
  Reorder reorder = Reorder::kNone;
  double load_variation = 0;  // The coefficient of variation of the threads' nonzeros.
};

// A matrix prepared for multiplication by dense operands of one shape and type. It is immutable:
// copies share their state, and any number of threads may use it concurrently.
//
// Types combine as in SpGEMM: f32 with f64 gives f64, int8 gives int32, and a pattern is ones.
// Only A's stored entries are multiplied, so an Inf in row j of X affects only the rows of A that
// have an entry in column j. X and Y are in the original row order even if A is reordered, and Y is
// bitwise identical for every thread count and split.
class SpMMPlan {
 public:
  // Reserves the plan's memory through context.admit. `uses` is the expected number of
  // multiplications, including iterations. If it is too small to amortize a layout, the policy
  // `auto` selects `csr`.
  static absl::StatusOr<SpMMPlan> Prepare(const CsrMatrix& a, const DenseShape& x,
                                          const SpMMLayoutOptions& options = {},
                                          const Context& context = {},
                                          int64_t uses = kMaxIterations);

  // Returns a plan for the same operands whose kernel, tiles and loop order are selected
  // automatically. It shares this plan's transposed, reordered or converted A. A caller that is
  // short of memory can so prepare with the policy `csr`, try this, and keep the first plan if the
  // layout does not fit.
  absl::StatusOr<SpMMPlan> ReselectKernel(const Context& context = {},
                                          int64_t uses = kMaxIterations) const;

  DenseShape operand_shape() const;
  DenseShape result_shape() const;  // Without α, β and an addend.
  int64_t bytes() const;            // The memory that the plan holds in addition to A.

  // Returns the shape of Y, or the error that Multiply() returns for these options and this addend.
  // As in SpGEMM, α, β and the addend take part in type promotion. If they change the operand type,
  // each Multiply() converts A again, so prefer a plan for an X of the promoted type.
  absl::StatusOr<DenseShape> GetResultShape(
      const SpMMRunOptions& options, const std::optional<DenseShape>& addend = std::nullopt) const;

  // Y = αA·X + βZ, where Z is `addend`, which has Y's dimensions, and + is the semiring's add. `y`
  // must have GetResultShape(), and must overlap neither `x` nor `addend`; those two may be the
  // same array. Reserves its workspace through context.admit.
  absl::StatusOr<SpMMReport> Multiply(const DenseView& x, const MutableDenseView& y,
                                      const SpMMRunOptions& options = {},
                                      const Context& context = {},
                                      const std::optional<DenseView>& addend = std::nullopt) const;

 private:
  struct State;

  explicit SpMMPlan(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

struct DenseProduct {
  DenseMatrix matrix;
  SpMMReport report;
};

// Prepares A for a single use, allocates Y and multiplies. To multiply by the same A repeatedly,
// keep an SpMMPlan instead.
absl::StatusOr<DenseProduct> SpMM(const CsrMatrix& a, const DenseView& x,
                                  const SpMMOptions& options = {}, const Context& context = {},
                                  const std::optional<DenseView>& addend = std::nullopt);

// Returns the shape of Y, or the error that SpMM() returns for invalid shapes or options.
absl::StatusOr<DenseShape> GetSpMMResultShape(
    const Shape& a, const DenseShape& x, const SpMMOptions& options = {},
    const std::optional<DenseShape>& addend = std::nullopt);

// Returns the SpMM backend and policy pairs that this processor supports.
const std::vector<KernelInfo>& GetSpMMKernelInfo();

// Returns the (block_rows, block_cols) pairs that `policy` supports.
std::vector<std::pair<int, int>> GetSpMMBlockSizes(absl::string_view policy = "blocked");

}  // namespace sparsewire
