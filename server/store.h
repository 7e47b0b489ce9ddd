// The sparse matrices, dense arrays and plans that are stored on the server, indexed by handle.
#pragma once

#include <cstdint>
#include <deque>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "server/admission/memory_budget.h"
#include "server/clock.h"
#include "sparsewire/array.h"
#include "sparsewire/plan.h"
#include "sparsewire/spmm.h"

namespace sparsewire::server {

// A reference to a stored object. A pinned object does not expire, and keeps its memory reserved
// even after it is released.
using Pin = std::shared_ptr<const void>;

struct StoredPlan {
  Plan plan;
  Operands operands;       // The operands that were passed to Plan::Analyze().
  std::vector<Pin> pins;   // One for each operand that is a stored matrix.
  bool is_forced = false;  // As in OperationRecord.
};

// The cached SpMM plan of a stored matrix, for one shape of the dense operand.
struct CachedLayout {
  Reservation memory;
  SpMMLayoutOptions options;
  SpMMPlan plan;
};

// Thread-safe.
class Store {
 public:
  // Bounds the time of RemoveExpired(), and keeps a List reply within one message.
  static constexpr int kMaxObjects = 32768;

  // The memory that is reserved for an entry in addition to its arrays: 1 KiB for its bookkeeping,
  // and one page, because the pages that it shares with freed neighbours stay resident.
  static constexpr int64_t kEntryBytes = 1024 + 4096;

  // Layouts per matrix: enough for it and its transpose, each with one vector and with several.
  static constexpr size_t kMaxLayouts = 4;

  using Object = std::variant<CsrMatrix, DenseArray, StoredPlan>;

  struct ListedObject {
    std::string handle;
    std::shared_ptr<const Object> object;
  };

  explicit Store(Seconds idle_timeout);

  // Returns the new handle. `memory` stays reserved until the object is destroyed. Returns
  // CANCELLED if `request_id` has been passed to AbandonRequest().
  absl::StatusOr<std::string> Add(Object object, Reservation memory, const std::string& owner,
                                  const std::string& request_id = "");

  // The returned pointers are pins. A stale handle returns NOT_FOUND with the cause.
  absl::StatusOr<std::shared_ptr<const Object>> Find(const std::string& handle);
  absl::StatusOr<std::shared_ptr<const CsrMatrix>> FindMatrix(const std::string& handle);
  absl::StatusOr<std::shared_ptr<const StoredPlan>> FindPlan(const std::string& handle);

  // Layouts are destroyed with their matrix. Beyond kMaxLayouts, AddLayout() evicts the least
  // recently used one. FindLayout() returns null if there is no match.
  void AddLayout(const std::string& handle, std::shared_ptr<const CachedLayout> layout);
  std::shared_ptr<const CachedLayout> FindLayout(const std::string& handle, const DenseShape& x,
                                                 const SpMMLayoutOptions& options);

  // Evicts the layouts and the cached forms of all matrices. Returns false if there were none.
  bool EvictCaches();

  // Also waits for concurrent releases, so that a client which repeats one finds the memory free.
  absl::Status Release(const std::string& handle);

  // Releases the object that was added with `request_id`, or makes its later Add() fail.
  void AbandonRequest(const std::string& request_id);

  // Returns the objects of `owner`, oldest first; none if `owner` is empty.
  std::vector<ListedObject> List(const std::string& owner) const;

  // Removes the objects that have been neither looked up nor pinned for the idle timeout.
  void RemoveExpired(TimePoint now);

  int size() const;

  // Identifies the handles of this process.
  const std::string& handle_prefix() const { return handle_prefix_; }

 private:
  // `memory` is declared first, so that it is released after `object` is destroyed.
  struct ReservedObject {
    Reservation memory;
    Object object;
  };

  // Ordered from most to least recently used.
  using Layouts = std::list<std::shared_ptr<const CachedLayout>>;

  struct Entry {
    std::shared_ptr<const ReservedObject> contents;
    std::string owner;
    std::string request_id;
    TimePoint creation_time;
    TimePoint last_use_time;
    Layouts layouts;
  };

  template <typename T>
  absl::StatusOr<std::shared_ptr<const T>> FindAs(const std::string& handle, const char* kind);
  absl::Status MakeStaleHandleError(const std::string& handle) const;

  const Seconds idle_timeout_;
  const std::string handle_prefix_;

  std::mutex release_mutex_;  // Locked before `mutex_`.
  mutable std::mutex mutex_;
  std::map<std::string, Entry> entries_;
  std::deque<std::string> abandoned_request_ids_;  // The most recent ones, oldest first.
};

}  // namespace sparsewire::server
