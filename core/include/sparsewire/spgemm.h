// In-process sparse matrix-matrix multiplication (SpGEMM).
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "sparsewire/context.h"
#include "sparsewire/csr_matrix.h"
#include "sparsewire/options.h"
#include "sparsewire/report.h"

namespace sparsewire {

using Operands = BasicOperands<CsrMatrix>;
using OperandShapes = BasicOperands<Shape>;

OperandShapes GetShapes(const Operands& operands);

struct Product {
  CsrMatrix matrix;
  Report report;
};

// Computes C = A·B in canonical form. The result is bitwise identical at any thread count.
absl::StatusOr<Product> SpGEMM(const CsrMatrix& a, const CsrMatrix& b,
                               const SpGEMMOptions& options = {}, const Context& context = {});

// Computes a product that may also have a third factor, a mask or an addend.
absl::StatusOr<Product> SpGEMM(const Operands& operands, const SpGEMMOptions& options = {},
                               const Context& context = {});

// The order of the columns within each row of a result. They are distinct in either case.
enum class IndexOrder : uint8_t {
  kSorted,    // Strictly increasing.
  kUnsorted,  // Unspecified.
};

// A result that need not be canonical, and therefore is not a CsrMatrix. CsrMatrix::Adopt() sorts
// the arrays.
struct UnsortedProduct {
  CsrArrays arrays;
  IndexOrder index_order = IndexOrder::kUnsorted;
  Report report;
};

// Like SpGEMM(), but saves the time of sorting each row. The arrays are bitwise identical at any
// thread count. A mask, an addend and top-k require sorted rows, so their results are sorted,
// unless options.sort_by_value reorders them.
absl::StatusOr<UnsortedProduct> SpGEMMUnsorted(const Operands& operands,
                                               const SpGEMMOptions& options = {},
                                               const Context& context = {});

struct ProductSize {
  int64_t products = 0;  // The number of scalar multiplications.
  Shape result;
};

// Returns the exact size of SpGEMM(operands, options), using WorkingBytes() of memory. Only a
// symbolic pass runs, unless there is a third factor, an addend, or a mask or option that drops
// entries.
absl::StatusOr<ProductSize> Estimate(const Operands& operands, const SpGEMMOptions& options = {},
                                     const Context& context = {});

// Returns an upper bound on the memory of a ProductStream, excluding the operands and the memory
// reserved through Context::admit. The bound grows with options.threads. Invalid shapes and options
// return the same error as in SpGEMM().
absl::StatusOr<int64_t> WorkingBytes(const OperandShapes& shapes, const SpGEMMOptions& options,
                                     const Context& context = {});

// Consecutive rows of a result.
struct RowBlock {
  std::span<const int64_t> row_ends;  // The end offset of each row in the whole result.
  std::span<const int32_t> columns;
  Values values;
  std::string encoded;  // The result of the stream's BlockEncoder, if it has one.
};

// Serializes a row block, on the thread that computed it. Its row_ends are relative to the block's
// first entry. Several threads call the encoder concurrently.
using BlockEncoder = std::function<std::string(const RowBlock& block)>;

// An SpGEMM whose caller pulls row blocks in order, so that the result need not fit in memory.
// Worker threads compute a bounded number of blocks ahead, and never wait for the caller.
// Destroying the stream cancels the remaining work.
class ProductStream {
 public:
  // With IndexOrder::kUnsorted, the rows are those of SpGEMMUnsorted().
  static absl::StatusOr<std::unique_ptr<ProductStream>> Open(
      const Operands& operands, const SpGEMMOptions& options = {}, const Context& context = {},
      IndexOrder index_order = IndexOrder::kSorted);
  virtual ~ProductStream() = default;

  // The shape of the result. Until Next() returns std::nullopt, nnz is an upper bound.
  virtual Shape shape() const = 0;

  // Call before Next(). The encoder's time counts as Phase::kSend. It is not applied to a `sum`.
  virtual void SetBlockEncoder(BlockEncoder encoder) = 0;

  // Returns the next block, which is valid until the next call, or std::nullopt at the end.
  virtual absl::StatusOr<std::optional<RowBlock>> Next() = 0;

  // Complete once Next() has returned std::nullopt. Excludes the time between calls of Next().
  virtual const Report& report() const = 0;
};

}  // namespace sparsewire
