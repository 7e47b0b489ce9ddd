// A client's reference to one stored object on a server.
#pragma once

#include <memory>
#include <string>
#include <utility>

#include "client/rpc/connection.h"

namespace sparsewire::internal {

// Thread-safe.
class Lease {
 public:
  // The destructor of an owning lease releases the object; that of a borrowing lease does not.
  static std::shared_ptr<Lease> Own(std::shared_ptr<Connection> connection, std::string handle) {
    return std::make_shared<Lease>(std::move(connection), std::move(handle), true);
  }
  static std::shared_ptr<Lease> Borrow(std::shared_ptr<Connection> connection, std::string handle) {
    return std::make_shared<Lease>(std::move(connection), std::move(handle), false);
  }

  Lease(std::shared_ptr<Connection> connection, std::string handle, bool is_owning)
      : connection_(std::move(connection)), handle_(std::move(handle)), is_owning_(is_owning) {
    if (is_owning) connection_->AddOwnedHandle(handle_);
  }
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease() {
    if (is_owning_) connection_->ReleaseLater(handle_);
  }

  const std::shared_ptr<Connection>& connection() const { return connection_; }
  const std::string& handle() const { return handle_; }

  void Detach() const {
    if (is_owning_) connection_->RemoveOwnedHandle(handle_);
  }

 private:
  const std::shared_ptr<Connection> connection_;
  const std::string handle_;
  const bool is_owning_;  // A borrowing lease may have the same handle as an owning one.
};

}  // namespace sparsewire::internal
