// The C++ client, which runs SpGEMM, SpMM and array operations on a sparsewire server.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "sparsewire/array_operations.h"
#include "sparsewire/compression.h"
#include "sparsewire/error_reason.h"
#include "sparsewire/machine.h"
#include "sparsewire/measurement.h"
#include "sparsewire/plan.h"
#include "sparsewire/spgemm.h"
#include "sparsewire/spmm.h"

namespace sparsewire {

namespace internal {
class Connection;
class Lease;
}  // namespace internal

// Setting any TLS or token field enables TLS, so that a token is never sent unencrypted.
struct ClientOptions {
  bool tls = false;             // Without `tls_ca_file`, the system's CAs are trusted.
  std::string tls_ca_file;      // The PEM certificate of the CA that signed the server's.
  std::string tls_cert_file;    // This client's certificate, for mutual TLS.
  std::string tls_key_file;     // The private key of `tls_cert_file`.
  std::string tls_server_name;  // The name that the certificate must list. Default: the host.
  std::string token_file;       // Contains the bearer token.

  // A secret that labels the objects which this client stores. List() returns the objects with the
  // same owner. If empty, a unique random owner is generated.
  std::string owner;

  // The maximum number of attempts, with exponential backoff, if the server is unreachable or busy.
  // If the address resolves to several servers, one attempt tries each of them.
  int max_attempts = 5;

  // A larger result fails with RESOURCE_EXHAUSTED and its size. 0 selects 75% of this machine's
  // memory.
  int64_t max_result_bytes = 0;

  // Whether matrices are compressed on the wire. The results are the same.
  Compression compression = Compression::kAuto;

  // If the address resolves to several servers, sends all calls to the first one that completes a
  // call, and never fails over from it. Times from different calls are then comparable.
  bool single_server = false;
};

struct CallOptions {
  double timeout_seconds = 0;  // Covers all attempts together. 0 disables the timeout.

  // Called on the calling thread, at least every 50 ms, with the completed fraction of the work,
  // from 0 to 1. An error cancels the call on the server and is returned to the caller. To cancel
  // from another thread or a signal handler, test an atomic flag here.
  std::function<absl::Status(double progress_fraction)> on_progress;
};

struct ServerLimits {
  int64_t memory_bytes = 0;       // The budget for all calls and stored objects together.
  int64_t call_memory_bytes = 0;  // The maximum that one call can reserve.
  int64_t rows = 0;
  int64_t cols = 0;
  int64_t message_bytes = 0;  // Size of one request message; the client splits operands.
  int calls = 0;              // Concurrent calls, including queued ones.
  int queued_calls = 0;
  int stored_objects = 0;
  double queue_seconds = 0;       // Maximum time that a call waits for memory.
  double stall_seconds = 0;       // Maximum time that a client may neither send nor read.
  double store_idle_seconds = 0;  // A stored object expires when it is unused for this long.
};

struct ServerInfo {
  MachineInfo machine;  // `threads` is the maximum thread count of one call.
  bool emulated = false;
  ServerLimits limits;
  int64_t reserved_bytes = 0;  // Currently reserved in the budget; includes `stored_bytes`.
  int64_t stored_bytes = 0;
  std::vector<KernelInfo> spmm_kernels;  // The server's GetSpMMKernelInfo().
  std::string cipher;                    // The negotiated TLS cipher suite; empty without TLS.
  std::string profile;                   // The name of the active machine profile.
  std::string device;                    // The server's GetDeviceDescription().
};

// The result of Client::Tune().
struct TunedProfile {
  std::string name;
  std::string json;    // The contents of a file for --profile and ReadProfile().
  bool saved = false;  // Whether the server wrote it to its --state-dir.
};

// Message bytes, excluding HTTP/2 and TLS framing.
struct Traffic {
  int64_t sent_bytes = 0;
  int64_t received_bytes = 0;
};

// A reference to an object that is stored on a server. Copies share the object, and the destructor
// of the last copy releases it. While the client owns other objects, that release is sent with its
// next request, or by a background thread after about 0.2 s.
class RemoteObject {
 public:
  // A random secret. Any client that knows it can use and release the object.
  const std::string& handle() const;

  // Frees the object now, or once the calls that use it have ended.
  absl::Status Release(const CallOptions& call = {}) const;

  // Disables the release in the destructor: the object stays until Release() or until it expires.
  void Detach() const;

 protected:
  explicit RemoteObject(std::shared_ptr<internal::Lease> lease) : lease_(std::move(lease)) {}
  const std::shared_ptr<internal::Connection>& connection() const;

 private:
  std::shared_ptr<internal::Lease> lease_;
};

// A matrix that is stored on a server. It can be used as any sparse operand or as a mask.
class StoredMatrix : public RemoteObject {
 public:
  StoredMatrix(std::shared_ptr<internal::Lease> lease, const Shape& shape)
      : RemoteObject(std::move(lease)), shape_(shape) {}

  const Shape& shape() const { return shape_; }

  absl::StatusOr<CsrMatrix> Fetch(const CallOptions& call = {}) const;

  // Stores the transpose on the same server.
  absl::StatusOr<StoredMatrix> Transposed(const CallOptions& call = {}) const;

 private:
  Shape shape_;
};

// A dense vector or block that is stored on a server.
class StoredArray : public RemoteObject {
 public:
  StoredArray(std::shared_ptr<internal::Lease> lease, const DenseShape& shape)
      : RemoteObject(std::move(lease)), shape_(shape) {}

  const DenseShape& shape() const { return shape_; }

  // Returns a view of the same object in another shape of equal size. Sends no request.
  absl::StatusOr<StoredArray> Reshape(int64_t rows, int64_t cols) const;

  absl::StatusOr<DenseMatrix> Fetch(const CallOptions& call = {}) const;

 private:
  DenseShape shape_;
};

// An operand or result of an array operation: one of Array's alternatives, or a stored object.
using ArrayOperand = std::variant<CsrMatrix, DenseArray, Scalar, StoredMatrix, StoredArray>;

// A matrix that is passed as several operands of a call is sent once. A mask is sent without
// values.
using Operand = std::variant<CsrMatrix, StoredMatrix>;
using RemoteOperands = BasicOperands<Operand>;

Shape GetShape(const Operand& operand);
RemoteOperands ToRemote(const Operands& operands);

struct StoredProduct {
  StoredMatrix matrix;
  Report report;
};

using DenseOperand = std::variant<DenseView, StoredArray>;

// The operands of Y = αA·X + βZ, where Z is `addend`.
struct SpMMOperands {
  Operand a;
  DenseOperand x;
  std::optional<DenseOperand> addend;
};

struct StoredDenseProduct {
  StoredArray array;
  SpMMReport report;
};

// A plan that ListPlans() returned. It can be released, but only a RemotePlan can multiply.
class ListedPlan : public RemoteObject {
 public:
  ListedPlan(std::shared_ptr<internal::Lease> lease, const Shape& shape)
      : RemoteObject(std::move(lease)), shape_(shape) {}

  // The shape of the plan's result.
  const Shape& shape() const { return shape_; }

 private:
  Shape shape_;
};

// A Plan that is stored on a server. Multiply() transfers only values, in both directions.
class RemotePlan : public RemoteObject {
 public:
  // The result's exact sparsity pattern, and its shape and value type.
  const CsrMatrix& pattern() const;
  Shape shape() const;

  // The report of Client::Analyze().
  const Report& report() const;

  // An operand whose values are left empty keeps those that it was analysed with. The result
  // shares pattern().
  absl::StatusOr<Product> Multiply(const OperandValues& values, const CallOptions& call = {}) const;

  // Takes whole matrices, and rejects those whose sparsity pattern differs from the analysed one.
  absl::StatusOr<Product> Multiply(const RemoteOperands& operands,
                                   const CallOptions& call = {}) const;

  // Like the function above, but stores the result on the server instead of returning it.
  absl::StatusOr<StoredProduct> MultiplyAndStore(const RemoteOperands& operands,
                                                 const CallOptions& call = {}) const;

 private:
  friend class Client;
  struct State;
  RemotePlan(std::shared_ptr<internal::Lease> lease, std::shared_ptr<const State> state)
      : RemoteObject(std::move(lease)), state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

// Thread-safe; copies share their connections. A failed call never returns a partial matrix,
// and GetErrorReason() returns the machine-readable cause of its status.
class Client {
 public:
  // `address` is HOST:PORT, or a gRPC dns:, ipv4: or ipv6: target. If it resolves to several
  // servers, calls with only local operands are distributed round robin, and stored objects are
  // kept on one server. Reads the files in `options`, but does not connect until the first call.
  static absl::StatusOr<Client> Connect(const std::string& address,
                                        const ClientOptions& options = {});

  // C = A·B, as sparsewire::SpGEMM() defines it.
  absl::StatusOr<Product> SpGEMM(const Operand& a, const Operand& b,
                                 const SpGEMMOptions& options = {},
                                 const CallOptions& call = {}) const;

  // SpGEMM with an optional third factor, mask and addend.
  absl::StatusOr<Product> SpGEMM(const RemoteOperands& operands, const SpGEMMOptions& options = {},
                                 const CallOptions& call = {}) const;

  // As sparsewire::SpGEMMUnsorted() defines it. A server of release 0.1 returns sorted rows.
  absl::StatusOr<UnsortedProduct> SpGEMMUnsorted(const RemoteOperands& operands,
                                                 const SpGEMMOptions& options = {},
                                                 const CallOptions& call = {}) const;

  // Like SpGEMM(), but stores the result on the server instead of returning it.
  absl::StatusOr<StoredProduct> SpGEMMAndStore(const RemoteOperands& operands,
                                               const SpGEMMOptions& options = {},
                                               const CallOptions& call = {}) const;

  // Returns the exact size of the result. `result.bytes()` is the size of its arrays.
  absl::StatusOr<ProductSize> Estimate(const RemoteOperands& operands,
                                       const SpGEMMOptions& options = {},
                                       const CallOptions& call = {}) const;

  // Runs Plan::Analyze() on the server, and stores the plan there.
  absl::StatusOr<RemotePlan> Analyze(const RemoteOperands& operands,
                                     const SpGEMMOptions& options = {},
                                     const CallOptions& call = {}) const;

  // Y = A·X, as sparsewire::SpMM() defines it. A stored A is prepared once for each shape of X and
  // `options.layout`; the report's prepare_seconds is the time that this preparation took.
  absl::StatusOr<DenseProduct> SpMM(const Operand& a, const DenseView& x,
                                    const SpMMOptions& options = {},
                                    const CallOptions& call = {}) const;

  // SpMM with an optional addend, whose dense operands may be stored too.
  absl::StatusOr<DenseProduct> SpMM(const SpMMOperands& operands, const SpMMOptions& options = {},
                                    const CallOptions& call = {}) const;

  // Like SpMM(), but stores the result on the server instead of returning it.
  absl::StatusOr<StoredDenseProduct> SpMMAndStore(const SpMMOperands& operands,
                                                  const SpMMOptions& options = {},
                                                  const CallOptions& call = {}) const;

  // Runs sparsewire::ApplyArrayOperation() on the server; local operands are sent with the request.
  // Returns a 1×1 DenseArray if ReturnsScalar(), and otherwise a StoredMatrix or a StoredArray.
  absl::StatusOr<ArrayOperand> ApplyArrayOperation(
      ArrayOperation operation, const ArrayOperand& x,
      const std::optional<ArrayOperand>& y = std::nullopt, const ArrayOptions& options = {},
      const CallOptions& call = {}) const;

  // Runs sparsewire::TimeSpMM() on the server, with vectors of shape `x`. Transfers neither X nor
  // Y.
  absl::StatusOr<SpMMReport> TimeSpMM(const StoredMatrix& a, const DenseShape& x,
                                      const SpMMOptions& options = {},
                                      const CallOptions& call = {}) const;

  // Runs sparsewire::RunMicrobenchmarks() on the server that holds this client's stored objects.
  absl::StatusOr<MicrobenchmarkReport> RunMicrobenchmarks(const MicrobenchmarkOptions& options = {},
                                                          const CallOptions& call = {}) const;

  absl::StatusOr<StoredMatrix> Store(const CsrMatrix& matrix, const CallOptions& call = {}) const;
  absl::StatusOr<StoredArray> Store(const DenseView& array, const CallOptions& call = {}) const;

  // Returns the stored matrix or array with `handle`. It is detached: its destructor does not
  // release it. Find() returns INVALID_ARGUMENT for a dense array.
  absl::StatusOr<std::variant<StoredMatrix, StoredArray>> FindAny(
      const std::string& handle, const CallOptions& call = {}) const;
  absl::StatusOr<StoredMatrix> Find(const std::string& handle, const CallOptions& call = {}) const;

  // These return the objects stored under ClientOptions::owner, oldest first. They are detached.
  absl::StatusOr<std::vector<StoredMatrix>> List(const CallOptions& call = {}) const;
  absl::StatusOr<std::vector<StoredArray>> ListArrays(const CallOptions& call = {}) const;
  absl::StatusOr<std::vector<ListedPlan>> ListPlans(const CallOptions& call = {}) const;

  // Releases the stored object with `handle`.
  absl::Status Release(const std::string& handle, const CallOptions& call = {}) const;

  absl::StatusOr<ServerInfo> Info(const CallOptions& call = {}) const;

  // Measures a machine profile on the server that Info() describes, and activates it there. Active
  // calls finish under the previous profile. Returns FAILED_PRECONDITION if it is already tuning.
  absl::StatusOr<TunedProfile> Tune(const CallOptions& call = {}) const;

  // Returns the IP:PORT of the server that answered the last call for which the server matters: any
  // call with `single_server`, and otherwise Info() or a call on stored objects. Initially empty.
  std::string GetPinnedAddress() const;

  // The total of all calls since Connect().
  Traffic traffic() const;

  // Closes this client and its copies: cancels their active calls, releases the stored objects that
  // are not detached, and disconnects. Active and later calls return CANCELLED with the reason
  // CLIENT_CLOSED. If the server is unreachable, the objects are left to expire. Idempotent.
  void Close() const;

 private:
  explicit Client(std::shared_ptr<internal::Connection> connection)
      : connection_(std::move(connection)) {}

  std::shared_ptr<internal::Connection> connection_;
};

}  // namespace sparsewire
