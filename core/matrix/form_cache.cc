// Implements FormCache. A key is the sequence of FormIds that leads from the prepared matrix to a
// form.
#include "core/matrix/form_cache.h"

#include <cassert>

#include "core/matrix/transpose.h"

namespace sparsewire {

uint64_t FormCache::GetKey(const CsrMatrix& matrix, FormId id) {
  constexpr int kIdBits = 16;
  if (!matrix.cache_ || matrix.form_key_ >> (64 - kIdBits) != 0) return 0;
  assert(id.type < 32 && id.value_map < 64);
  return matrix.form_key_ << kIdBits | uint64_t{std::to_underlying(id.kind)} << 11 |
         uint64_t{id.type} << 6 | id.value_map;
}

std::shared_ptr<const void> FormCache::Find(const CsrMatrix& matrix, FormId id) {
  const uint64_t key = GetKey(matrix, id);
  if (key == 0) return nullptr;
  FormCache& cache = *matrix.cache_;
  const std::scoped_lock lock(cache.mutex_);
  const auto found = cache.entries_.find(key);
  return found != cache.entries_.end() ? found->second.form : nullptr;
}

void FormCache::Insert(const CsrMatrix& matrix, FormId id, std::shared_ptr<const void> form,
                       int64_t bytes) {
  const uint64_t key = GetKey(matrix, id);
  if (key == 0) return;
  FormCache& cache = *matrix.cache_;
  const bool needs_reservation = cache.reserver_ && bytes > 0;
  Entry entry{needs_reservation ? cache.reserver_(bytes) : nullptr, std::move(form), bytes};
  if (needs_reservation && !entry.reservation) return;
  const std::scoped_lock lock(cache.mutex_);
  cache.entries_.try_emplace(key, std::move(entry));  // A concurrent call may have been first.
}

absl::StatusOr<CsrMatrix> FormCache::GetMatrix(
    const CsrMatrix& matrix, FormId id, absl::FunctionRef<absl::StatusOr<CsrMatrix>()> build) {
  const uint64_t key = GetKey(matrix, id);
  if (key == 0) return build();
  CsrMatrix form;
  if (const auto cached = Find(matrix, id)) {
    form = *std::static_pointer_cast<const CsrMatrix>(cached);
  } else {
    ASSIGN_OR_RETURN(form, build());
    const bool shares_pattern = form.row_offsets().data() == matrix.row_offsets().data();
    // The entry does not refer to the cache, which would then own itself.
    Insert(matrix, id, std::make_shared<const CsrMatrix>(CsrMatrix(form.view_, form.owner_)),
           shares_pattern ? form.values().bytes() : form.shape().bytes());
  }
  form.cache_ = matrix.cache_;
  form.form_key_ = key;
  return form;
}

absl::StatusOr<CsrMatrix> FormCache::GetTranspose(const CsrMatrix& matrix,
                                                  CancellationPoller& poller) {
  return GetMatrix(matrix, {FormKind::kTransposed}, [&] { return Transpose(matrix, poller); });
}

int64_t FormCache::EvictAll() {
  std::map<uint64_t, Entry> evicted;  // Destroyed after the mutex is unlocked.
  const std::scoped_lock lock(mutex_);
  evicted.swap(entries_);
  int64_t bytes = 0;
  for (const auto& [key, entry] : evicted) bytes += entry.bytes;
  return bytes;
}

}  // namespace sparsewire
