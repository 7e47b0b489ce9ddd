// The cache of a prepared matrix. It holds forms: data that depends only on the matrix, and that
// takes a pass over all of it to build.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "core/base/status.h"
#include "core/runtime/cancellation.h"
#include "sparsewire/csr_matrix.h"

namespace sparsewire {

enum class FormKind : uint8_t {
  kTransposed = 1,
  kConverted,
  kPackedRows,
  kRowRecords,
  kDeviceCopy,
  kColumnNorms,
  kScaledColumns,
  kMaxMagnitude,
  kHasEqualValues,
  kIsFinite,
};

// Identifies a form among those of one matrix. Each FormKind has one C++ type.
struct FormId {
  FormKind kind;
  uint8_t type = 0;  // These two distinguish the conversions of a matrix.
  uint8_t value_map = 0;
};

// Thread-safe. The static functions accept any matrix: they call `build` unless the matrix is
// prepared and the form is cached. A form that is a matrix caches its own forms in the same cache.
class FormCache {
 public:
  explicit FormCache(CacheReserver reserver) : reserver_(std::move(reserver)) {}

  // `Form` has a method bytes(), and `build` returns an absl::StatusOr<Form>.
  template <typename Form, typename Build>
  static absl::StatusOr<std::shared_ptr<const Form>> GetForm(const CsrMatrix& matrix, FormId id,
                                                             const Build& build) {
    if (auto cached = Find(matrix, id)) return std::static_pointer_cast<const Form>(cached);
    ASSIGN_OR_RETURN(Form built, build());
    auto form = std::make_shared<const Form>(std::move(built));
    Insert(matrix, id, form, form->bytes());
    return form;
  }

  // For a form that is one number or flag. It is cached without a reservation, and counts 0 bytes.
  // `compute` returns an absl::StatusOr<T>.
  template <typename T, typename Compute>
  static absl::StatusOr<T> GetProperty(const CsrMatrix& matrix, FormKind kind,
                                       const Compute& compute) {
    if (!matrix.cache_) return compute();
    if (const auto cached = Find(matrix, {kind})) return *static_cast<const T*>(cached.get());
    ASSIGN_OR_RETURN(const T property, compute());
    Insert(matrix, {kind}, std::make_shared<const T>(property), /*bytes=*/0);
    return property;
  }

  static absl::StatusOr<CsrMatrix> GetMatrix(const CsrMatrix& matrix, FormId id,
                                             absl::FunctionRef<absl::StatusOr<CsrMatrix>()> build);

  static absl::StatusOr<CsrMatrix> GetTranspose(const CsrMatrix& matrix,
                                                CancellationPoller& poller);

  // Returns the bytes of the evicted forms.
  int64_t EvictAll();

 private:
  struct Entry {
    std::shared_ptr<const void> reservation;  // Declared first, so that it is released last.
    std::shared_ptr<const void> form;
    int64_t bytes;
  };

  // Returns 0 if the forms of `matrix` are not cached.
  static uint64_t GetKey(const CsrMatrix& matrix, FormId id);

  static std::shared_ptr<const void> Find(const CsrMatrix& matrix, FormId id);
  static void Insert(const CsrMatrix& matrix, FormId id, std::shared_ptr<const void> form,
                     int64_t bytes);

  const CacheReserver reserver_;
  std::mutex mutex_;
  std::map<uint64_t, Entry> entries_;
};

}  // namespace sparsewire
