// One interface to all operations, whether they run in this process or on a server. The CLI and
// the Python module are written against it.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "absl/status/statusor.h"
#include "sparsewire/client.h"

namespace sparsewire {

// Where the result of an SpGEMM goes.
enum class ResultLocation : uint8_t {
  kLocal,   // A CsrMatrix in this process.
  kServer,  // A StoredMatrix. A local engine returns INVALID_ARGUMENT.
};

struct EngineProduct {
  Operand matrix;
  Report report;
};

// A Plan or a RemotePlan. Thread-safe, and independent of the lifetime of its engine.
class EnginePlan {
 public:
  virtual ~EnginePlan() = default;

  // The shape of the result.
  virtual Shape shape() const = 0;

  // The report of the symbolic phase.
  virtual const Report& report() const = 0;

  // The object on the server, or null for a plan in this process.
  virtual const RemotePlan* remote_plan() const = 0;

  // Runs the numeric phase on new values, without comparing patterns. The result is local.
  virtual absl::StatusOr<EngineProduct> Multiply(const OperandValues& values,
                                                 const CallOptions& call) const = 0;

  // Runs the numeric phase on whole matrices, which must have the analyzed patterns.
  virtual absl::StatusOr<EngineProduct> Multiply(const RemoteOperands& operands,
                                                 ResultLocation location,
                                                 const CallOptions& call) const = 0;
};

// A matrix prepared for SpMM: an SpMMPlan, or a stored matrix, which the server prepares on first
// use. Thread-safe, and independent of the lifetime of its engine.
class EngineSpMMPlan {
 public:
  virtual ~EngineSpMMPlan() = default;

  // The plan in this process, or null for a matrix on a server.
  virtual const SpMMPlan* local_plan() const = 0;

  virtual absl::StatusOr<DenseProduct> Multiply(const DenseView& x,
                                                const std::optional<DenseView>& addend,
                                                const SpMMRunOptions& options,
                                                const CallOptions& call) const = 0;
};

struct LocalEngineOptions {
  std::shared_ptr<const MachineProfile> profile;  // Null selects the built-in profile.
  bool sample_speedup = false;                    // If false, no speedup is sampled or estimated.
  bool count_events = false;                      // If false, reports have no hardware counters.
  bool emulated = false;  // Copied to Report::emulated and ServerInfo::emulated.
};

// Thread-safe. The methods behave as those of Client do. A local engine also enforces
// CallOptions::timeout_seconds, and downloads any operand that is stored on a server.
class Engine {
 public:
  static std::unique_ptr<Engine> CreateLocal(LocalEngineOptions options = {});
  static std::unique_ptr<Engine> CreateRemote(Client client);

  virtual ~Engine() = default;

  // The client, for operations on stored objects, or null for a local engine.
  virtual const Client* client() const = 0;

  // For a local engine, the limits and the byte counts are zero.
  virtual absl::StatusOr<ServerInfo> GetInfo(const CallOptions& call) const = 0;

  virtual absl::StatusOr<EngineProduct> SpGEMM(const RemoteOperands& operands,
                                               const SpGEMMOptions& options,
                                               ResultLocation location,
                                               const CallOptions& call) const = 0;

  virtual absl::StatusOr<UnsortedProduct> SpGEMMUnsorted(const RemoteOperands& operands,
                                                         const SpGEMMOptions& options,
                                                         const CallOptions& call) const = 0;

  virtual absl::StatusOr<ProductSize> Estimate(const RemoteOperands& operands,
                                               const SpGEMMOptions& options,
                                               const CallOptions& call) const = 0;

  virtual absl::StatusOr<std::unique_ptr<EnginePlan>> Analyze(const RemoteOperands& operands,
                                                              const SpGEMMOptions& options,
                                                              const CallOptions& call) const = 0;

  virtual absl::StatusOr<DenseProduct> SpMM(const SpMMOperands& operands,
                                            const SpMMOptions& options,
                                            const CallOptions& call) const = 0;

  // A local engine returns a CsrMatrix or a DenseArray, which may share the operands' arrays.
  virtual absl::StatusOr<ArrayOperand> ApplyArrayOperation(ArrayOperation operation,
                                                           const ArrayOperand& x,
                                                           const std::optional<ArrayOperand>& y,
                                                           const ArrayOptions& options,
                                                           const CallOptions& call) const = 0;

  // Times an SpMM with generated vectors of shape `x`. A remote engine requires a stored `a`.
  virtual absl::StatusOr<SpMMReport> TimeSpMM(const Operand& a, const DenseShape& x,
                                              const SpMMOptions& options,
                                              const CallOptions& call) const = 0;

  virtual absl::StatusOr<MicrobenchmarkReport> RunMicrobenchmarks(
      const MicrobenchmarkOptions& options, const CallOptions& call) const = 0;

  // Prepares `a` for repeated SpMM with dense operands of shape `x`. A remote engine stores a local
  // `a` on the server until the plan is destroyed.
  virtual absl::StatusOr<std::unique_ptr<EngineSpMMPlan>> PrepareSpMM(
      const Operand& a, const DenseShape& x, const SpMMLayoutOptions& options,
      const CallOptions& call) const = 0;
};

// These return local matrices unchanged, and download stored ones.
absl::StatusOr<CsrMatrix> FetchOperand(const Operand& operand, const CallOptions& call);
absl::StatusOr<Operands> FetchOperands(const RemoteOperands& operands, const CallOptions& call);
absl::StatusOr<DenseArray> FetchDenseOperand(const DenseOperand& operand, const CallOptions& call);
absl::StatusOr<Array> FetchArrayOperand(const ArrayOperand& operand, const CallOptions& call);

}  // namespace sparsewire
