// The Python objects that own an engine or refer to an object on a server.
#pragma once

#include <nanobind/stl/string.h>
#include <unistd.h>

#include <concepts>
#include <memory>
#include <stdexcept>
#include <utility>

#include "client/python/native/arrays.h"
#include "client/python/native/call.h"
#include "sparsewire/engine.h"

namespace sparsewire::python {

// Returns whether this process was forked from one that had started gRPC. It then lacks gRPC's
// threads and shares its sockets, so a call would hang or break the parent's connection.
inline bool IsForkOfGrpcUser() {
  static const pid_t first_user = getpid();
  return getpid() != first_user;
}

inline void RejectForkOfGrpcUser() {
  if (!IsForkOfGrpcUser()) return;
  throw std::runtime_error(
      "this process was forked from one that had created a Client, and gRPC does not support fork; "
      "start processes with multiprocessing.get_context(\"spawn\") or \"forkserver\"");
}

// Owns an object that may use gRPC. In a forked process, a remote object is neither accessible nor
// destroyed. Otherwise it is destroyed without the GIL, because its destructor may send an RPC.
template <typename Object>
class ForkSafeHandle {
 public:
  ForkSafeHandle(std::unique_ptr<Object> object, bool is_remote)
      : object_(object.release(), Deleter{is_remote}) {}

  bool is_remote() const { return object_.get_deleter().is_remote; }

  const Object& operator*() const {
    if (is_remote()) RejectForkOfGrpcUser();
    return *object_;
  }
  const Object* operator->() const { return &**this; }

 private:
  struct Deleter {
    void operator()(const Object* object) const {
      if (!is_remote) {
        delete object;
      } else if (!IsForkOfGrpcUser()) {
        RunWithoutGil([&] { delete object; });
      }
    }

    bool is_remote;
  };

  std::unique_ptr<const Object, Deleter> object_;
};

using EngineHandle = ForkSafeHandle<Engine>;
using PlanHandle = ForkSafeHandle<EnginePlan>;

inline const Client& GetClient(const EngineHandle& engine) {
  if (!engine.is_remote()) throw nb::type_error("this operation requires a server");
  return *engine->client();
}

inline nb::object ToPython(CsrMatrix matrix) { return nb::cast(std::move(matrix)); }

template <std::derived_from<RemoteObject> Stored>
nb::object ToPython(Stored stored) {
  return nb::cast(ForkSafeHandle<Stored>(std::make_unique<Stored>(std::move(stored)), true));
}

// Returns null unless `object` refers to a `Stored`.
template <std::derived_from<RemoteObject> Stored>
const Stored* TryGetStored(nb::handle object) {
  if (!nb::isinstance<ForkSafeHandle<Stored>>(object)) return nullptr;
  return &*nb::cast<const ForkSafeHandle<Stored>&>(object);
}

inline Operand ReadOperand(nb::handle matrix) {
  if (const auto* stored = TryGetStored<StoredMatrix>(matrix)) return *stored;
  return nb::cast<const CsrMatrix&>(matrix);
}

}  // namespace sparsewire::python
