// Adds, finds, releases and expires stored objects.
#include "server/store.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/base/status.h"
#include "proto/codec/limits.h"
#include "proto/transport/credentials.h"
#include "proto/transport/metadata.h"
#include "sparsewire/error_reason.h"

namespace sparsewire::server {
namespace {

constexpr size_t kPrefixBytes = 4;

// An abandoned ID is needed only until its call has ended, so this matches the largest --max-calls.
constexpr size_t kMaxAbandonedRequestIds = 4096;

// Returns a predicate that matches the layout for `x` and `options`.
auto MatchLayout(const DenseShape& x, const SpMMLayoutOptions& options) {
  return [x, &options](const std::shared_ptr<const CachedLayout>& layout) {
    return layout->plan.operand_shape() == x && layout->options == options;
  };
}

int64_t EvictCachedForms(const Store::Object& object) {
  const auto* matrix = std::get_if<CsrMatrix>(&object);
  return matrix != nullptr ? matrix->EvictCachedForms() : 0;
}

}  // namespace

Store::Store(Seconds idle_timeout)
    : idle_timeout_(idle_timeout), handle_prefix_(wire::GenerateSecret(kPrefixBytes)) {}

absl::StatusOr<std::string> Store::Add(Object object, Reservation memory, const std::string& owner,
                                       const std::string& request_id) {
  if (std::ssize(owner) > wire::kMaxOwnerBytes) {
    return InvalidArgument("owner has ", owner.size(), " bytes, but the maximum is ",
                           wire::kMaxOwnerBytes);
  }
  const auto contents =
      std::make_shared<const ReservedObject>(ReservedObject{std::move(memory), std::move(object)});
  std::string handle = handle_prefix_ + wire::GenerateSecret();
  const std::scoped_lock lock(mutex_);
  if (std::ranges::contains(abandoned_request_ids_, request_id)) {
    return absl::CancelledError("the client has abandoned the call");
  }
  if (entries_.size() >= kMaxObjects) {
    return WithErrorReason(error_reason::kStoreFull, absl::ResourceExhaustedError(absl::StrCat(
                                                         "the server already stores its limit of ",
                                                         kMaxObjects, " objects; release some")));
  }
  const TimePoint now = Clock::now();
  entries_.emplace(handle, Entry{contents, owner, request_id, now, now});
  return handle;
}

absl::StatusOr<std::shared_ptr<const Store::Object>> Store::Find(const std::string& handle) {
  const std::scoped_lock lock(mutex_);
  const auto found = entries_.find(handle);
  if (found == entries_.end()) return MakeStaleHandleError(handle);
  Entry& entry = found->second;
  entry.last_use_time = Clock::now();
  return std::shared_ptr<const Object>(entry.contents, &entry.contents->object);
}

template <typename T>
absl::StatusOr<std::shared_ptr<const T>> Store::FindAs(const std::string& handle,
                                                       const char* kind) {
  ASSIGN_OR_RETURN(const auto object, Find(handle));
  const T* typed_object = std::get_if<T>(object.get());
  if (typed_object == nullptr) return InvalidArgument("the handle does not refer to a ", kind);
  return std::shared_ptr<const T>(object, typed_object);
}

absl::StatusOr<std::shared_ptr<const CsrMatrix>> Store::FindMatrix(const std::string& handle) {
  return FindAs<CsrMatrix>(handle, "matrix");
}

absl::StatusOr<std::shared_ptr<const StoredPlan>> Store::FindPlan(const std::string& handle) {
  return FindAs<StoredPlan>(handle, "plan");
}

void Store::AddLayout(const std::string& handle, std::shared_ptr<const CachedLayout> layout) {
  Layouts evicted;  // Destroyed after the mutex is unlocked.
  const std::scoped_lock lock(mutex_);
  const auto found = entries_.find(handle);
  if (found == entries_.end()) return;
  Layouts& layouts = found->second.layouts;
  // Concurrent calls may each have prepared the same layout.
  if (std::ranges::any_of(layouts, MatchLayout(layout->plan.operand_shape(), layout->options))) {
    return;
  }
  if (layouts.size() == kMaxLayouts) evicted.splice(evicted.end(), layouts, --layouts.end());
  layouts.push_front(std::move(layout));
}

std::shared_ptr<const CachedLayout> Store::FindLayout(const std::string& handle,
                                                      const DenseShape& x,
                                                      const SpMMLayoutOptions& options) {
  const std::scoped_lock lock(mutex_);
  const auto found = entries_.find(handle);
  if (found == entries_.end()) return nullptr;
  Layouts& layouts = found->second.layouts;
  const auto layout = std::ranges::find_if(layouts, MatchLayout(x, options));
  if (layout == layouts.end()) return nullptr;
  layouts.splice(layouts.begin(), layouts, layout);
  return *layout;
}

bool Store::EvictCaches() {
  Layouts evicted;
  std::vector<std::shared_ptr<const ReservedObject>> objects;
  {
    const std::scoped_lock lock(mutex_);
    for (auto& [handle, entry] : entries_) {
      evicted.splice(evicted.end(), entry.layouts);
      objects.push_back(entry.contents);
    }
  }
  int64_t form_bytes = 0;
  for (const auto& contents : objects) form_bytes += EvictCachedForms(contents->object);
  return form_bytes > 0 || !evicted.empty();
}

// Error messages are logged and a handle is a secret, so they never include it.
absl::Status Store::MakeStaleHandleError(const std::string& handle) const {
  if (!handle.starts_with(handle_prefix_)) {
    return WithErrorReason(error_reason::kHandleFromOtherServer,
                           absl::NotFoundError("the handle is from another server, or from before "
                                               "this one restarted; store it again"));
  }
  return WithErrorReason(
      error_reason::kHandleReleased,
      absl::NotFoundError(absl::StrCat("the handle was released, or expired after ",
                                       idle_timeout_.count(), " s unused; store it again")));
}

absl::Status Store::Release(const std::string& handle) {
  const std::scoped_lock release_lock(release_mutex_);
  std::unique_lock lock(mutex_);
  const auto released = entries_.extract(handle);
  lock.unlock();
  if (!released) return MakeStaleHandleError(handle);
  // A plan may keep the matrix alive, where EvictCaches() no longer finds it.
  EvictCachedForms(released.mapped().contents->object);
  return absl::OkStatus();
}

void Store::AbandonRequest(const std::string& request_id) {
  if (request_id.empty() || request_id.size() > wire::kMaxRequestIdBytes) return;
  decltype(entries_)::node_type released;  // Destroyed after the mutex is unlocked.
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find_if(
      entries_, [&](const auto& item) { return item.second.request_id == request_id; });
  if (found != entries_.end()) {
    released = entries_.extract(found);
    return;
  }
  if (abandoned_request_ids_.size() == kMaxAbandonedRequestIds) abandoned_request_ids_.pop_front();
  abandoned_request_ids_.push_back(request_id);
}

std::vector<Store::ListedObject> Store::List(const std::string& owner) const {
  std::vector<ListedObject> objects;
  if (owner.empty()) return objects;
  const std::scoped_lock lock(mutex_);
  for (const auto& [handle, entry] : entries_) {
    if (entry.owner != owner) continue;
    objects.push_back({handle, {entry.contents, &entry.contents->object}});
  }
  std::ranges::sort(objects, {}, [&](const ListedObject& object) {
    return entries_.at(object.handle).creation_time;
  });
  return objects;
}

void Store::RemoveExpired(TimePoint now) {
  std::vector<decltype(entries_)::node_type> expired;  // Destroyed after the mutex is unlocked.
  const std::scoped_lock lock(mutex_);
  for (auto next = entries_.begin(); next != entries_.end();) {
    const auto current = next++;
    Entry& entry = current->second;
    if (entry.contents.use_count() > 1) entry.last_use_time = now;
    if (now - entry.last_use_time > idle_timeout_) expired.push_back(entries_.extract(current));
  }
}

int Store::size() const {
  const std::scoped_lock lock(mutex_);
  return static_cast<int>(entries_.size());
}

}  // namespace sparsewire::server
