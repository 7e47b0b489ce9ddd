// The two implementations of Engine: one calls core in this process, and one calls a Client.
#include "sparsewire/engine.h"

#include <chrono>
#include <memory>
#include <utility>
#include <variant>

#include "absl/strings/str_cat.h"
#include "client/rpc/call_monitor.h"
#include "core/base/status.h"
#include "core/runtime/cancellation.h"
#include "sparsewire/event_counters.h"
#include "sparsewire/speedup_sampler.h"

namespace sparsewire {
namespace {

// Converts a Product or a StoredProduct.
template <typename AnyProduct>
absl::StatusOr<EngineProduct> ToEngineProduct(absl::StatusOr<AnyProduct> product) {
  if (!product.ok()) return std::move(product).status();
  return EngineProduct{std::move(product->matrix), std::move(product->report)};
}

absl::Status CheckLocalResult(ResultLocation location) {
  if (location == ResultLocation::kLocal) return absl::OkStatus();
  return InvalidArgument("storing a result requires a server");
}

// The state that a local engine shares with its plans.
class LocalRuntime {
 public:
  explicit LocalRuntime(LocalEngineOptions options) : options_(std::move(options)) {}

  const LocalEngineOptions& options() const { return options_; }

  // Returns a context that refers to `call`, and whose timeout starts now.
  Context MakeContext(const CallOptions& call) {
    Context context{.profile = options_.profile.get(),
                    .sampler = options_.sample_speedup ? &sampler_ : nullptr};
    if (absl::Status status = internal::ValidateCallOptions(call); !status.ok()) {
      context.on_progress = [status](double /*progress_fraction*/) { return status; };
      return context;
    }
    if (call.timeout_seconds == 0) {
      context.on_progress = call.on_progress;
      return context;
    }
    context.on_progress = [&call, start = Clock::now()](double progress_fraction) {
      if (Clock::now() - start > std::chrono::duration<double>(call.timeout_seconds)) {
        return absl::DeadlineExceededError(absl::StrCat(
            "the product did not finish within its timeout of ", call.timeout_seconds, " s"));
      }
      return call.on_progress ? call.on_progress(progress_fraction) : absl::OkStatus();
    };
    return context;
  }

  // Returns `operation(context)`, which is any kind of product, and completes its report.
  template <typename Operation>
  auto Run(const CallOptions& call, const Operation& operation) {
    EventCounters counters;
    Context context = MakeContext(call);
    if (options_.count_events) context.counters = &counters;
    auto product = operation(context);
    if (product.ok()) {
      product->report.emulated = options_.emulated;
      counters.AddToReport(product->report);
    }
    return product;
  }

 private:
  using Clock = std::chrono::steady_clock;

  LocalEngineOptions options_;
  SpeedupSampler sampler_;
};

class LocalPlan final : public EnginePlan {
 public:
  LocalPlan(std::shared_ptr<LocalRuntime> runtime, Plan plan)
      : runtime_(std::move(runtime)), plan_(std::move(plan)) {}

  Shape shape() const override { return plan_.shape(); }
  const Report& report() const override { return plan_.report(); }
  const RemotePlan* remote_plan() const override { return nullptr; }

  absl::StatusOr<EngineProduct> Multiply(const OperandValues& values,
                                         const CallOptions& call) const override {
    return ToEngineProduct(runtime_->Run(
        call, [&](const Context& context) { return plan_.Multiply(values, context); }));
  }

  absl::StatusOr<EngineProduct> Multiply(const RemoteOperands& operands, ResultLocation location,
                                         const CallOptions& call) const override {
    RETURN_IF_ERROR(CheckLocalResult(location));
    ASSIGN_OR_RETURN(const Operands matrices, FetchOperands(operands, call));
    return ToEngineProduct(runtime_->Run(
        call, [&](const Context& context) { return plan_.Multiply(matrices, context); }));
  }

 private:
  std::shared_ptr<LocalRuntime> runtime_;
  Plan plan_;
};

class LocalSpMMPlan final : public EngineSpMMPlan {
 public:
  LocalSpMMPlan(std::shared_ptr<LocalRuntime> runtime, SpMMPlan plan)
      : runtime_(std::move(runtime)), plan_(std::move(plan)) {}

  const SpMMPlan* local_plan() const override { return &plan_; }

  absl::StatusOr<DenseProduct> Multiply(const DenseView& x, const std::optional<DenseView>& addend,
                                        const SpMMRunOptions& options,
                                        const CallOptions& call) const override {
    return runtime_->Run(call, [&](const Context& context) -> absl::StatusOr<DenseProduct> {
      ASSIGN_OR_RETURN(const DenseShape y_shape,
                       plan_.GetResultShape(options, addend.transform(&DenseView::shape)));
      DenseProduct y{DenseMatrix(y_shape)};
      ASSIGN_OR_RETURN(y.report,
                       plan_.Multiply(x, y.matrix.mutable_view(), options, context, addend));
      return y;
    });
  }

 private:
  std::shared_ptr<LocalRuntime> runtime_;
  SpMMPlan plan_;
};

class LocalEngine final : public Engine {
 public:
  explicit LocalEngine(LocalEngineOptions options)
      : runtime_(std::make_shared<LocalRuntime>(std::move(options))) {}

  const Client* client() const override { return nullptr; }

  absl::StatusOr<ServerInfo> GetInfo(const CallOptions& /*call*/) const override {
    return ServerInfo{.machine = GetMachineInfo(),
                      .emulated = runtime_->options().emulated,
                      .spmm_kernels = GetSpMMKernelInfo(),
                      .profile = GetProfileName(runtime_->options().profile.get()),
                      .device = GetDeviceDescription()};
  }

  absl::StatusOr<EngineProduct> SpGEMM(const RemoteOperands& operands, const SpGEMMOptions& options,
                                       ResultLocation location,
                                       const CallOptions& call) const override {
    RETURN_IF_ERROR(CheckLocalResult(location));
    ASSIGN_OR_RETURN(const Operands matrices, FetchOperands(operands, call));
    return ToEngineProduct(runtime_->Run(call, [&](const Context& context) {
      return sparsewire::SpGEMM(matrices, options, context);
    }));
  }

  absl::StatusOr<UnsortedProduct> SpGEMMUnsorted(const RemoteOperands& operands,
                                                 const SpGEMMOptions& options,
                                                 const CallOptions& call) const override {
    ASSIGN_OR_RETURN(const Operands matrices, FetchOperands(operands, call));
    return runtime_->Run(call, [&](const Context& context) {
      return sparsewire::SpGEMMUnsorted(matrices, options, context);
    });
  }

  absl::StatusOr<ProductSize> Estimate(const RemoteOperands& operands, const SpGEMMOptions& options,
                                       const CallOptions& call) const override {
    ASSIGN_OR_RETURN(const Operands matrices, FetchOperands(operands, call));
    return sparsewire::Estimate(matrices, options, runtime_->MakeContext(call));
  }

  absl::StatusOr<std::unique_ptr<EnginePlan>> Analyze(const RemoteOperands& operands,
                                                      const SpGEMMOptions& options,
                                                      const CallOptions& call) const override {
    ASSIGN_OR_RETURN(const Operands matrices, FetchOperands(operands, call));
    ASSIGN_OR_RETURN(Plan plan, Plan::Analyze(matrices, options, runtime_->MakeContext(call)));
    return std::make_unique<LocalPlan>(runtime_, std::move(plan));
  }

  absl::StatusOr<DenseProduct> SpMM(const SpMMOperands& operands, const SpMMOptions& options,
                                    const CallOptions& call) const override {
    ASSIGN_OR_RETURN(const CsrMatrix matrix, FetchOperand(operands.a, call));
    ASSIGN_OR_RETURN(const DenseArray x, FetchDenseOperand(operands.x, call));
    std::optional<DenseArray> addend;
    if (operands.addend) {
      ASSIGN_OR_RETURN(addend, FetchDenseOperand(*operands.addend, call));
    }
    return runtime_->Run(call, [&](const Context& context) {
      return sparsewire::SpMM(matrix, x.view(), options, context,
                              addend ? std::optional(addend->view()) : std::nullopt);
    });
  }

  absl::StatusOr<ArrayOperand> ApplyArrayOperation(ArrayOperation operation, const ArrayOperand& x,
                                                   const std::optional<ArrayOperand>& y,
                                                   const ArrayOptions& options,
                                                   const CallOptions& call) const override {
    ASSIGN_OR_RETURN(const Array local_x, FetchArrayOperand(x, call));
    std::optional<Array> local_y;
    if (y) {
      ASSIGN_OR_RETURN(local_y, FetchArrayOperand(*y, call));
    }
    ASSIGN_OR_RETURN(const Array result,
                     sparsewire::ApplyArrayOperation(operation, local_x, local_y, options,
                                                     runtime_->MakeContext(call)));
    return std::visit([](const auto& value) { return ArrayOperand(value); }, result);
  }

  absl::StatusOr<SpMMReport> TimeSpMM(const Operand& a, const DenseShape& x,
                                      const SpMMOptions& options,
                                      const CallOptions& call) const override {
    ASSIGN_OR_RETURN(const CsrMatrix matrix, FetchOperand(a, call));
    const auto time_spmm = [&](const Context& context) -> absl::StatusOr<DenseProduct> {
      ASSIGN_OR_RETURN(const SpMMPlan plan,
                       SpMMPlan::Prepare(matrix, x, options.layout, WithFixedProgress(context, 0)));
      DenseProduct product;
      ASSIGN_OR_RETURN(product.report, sparsewire::TimeSpMM(plan, options.run, context));
      return product;
    };
    ASSIGN_OR_RETURN(DenseProduct product, runtime_->Run(call, time_spmm));
    return std::move(product.report);
  }

  absl::StatusOr<MicrobenchmarkReport> RunMicrobenchmarks(const MicrobenchmarkOptions& options,
                                                          const CallOptions& call) const override {
    return sparsewire::RunMicrobenchmarks(options, runtime_->MakeContext(call));
  }

  absl::StatusOr<std::unique_ptr<EngineSpMMPlan>> PrepareSpMM(
      const Operand& a, const DenseShape& x, const SpMMLayoutOptions& options,
      const CallOptions& call) const override {
    ASSIGN_OR_RETURN(const CsrMatrix matrix, FetchOperand(a, call));
    ASSIGN_OR_RETURN(SpMMPlan plan,
                     SpMMPlan::Prepare(matrix, x, options, runtime_->MakeContext(call)));
    return std::make_unique<LocalSpMMPlan>(runtime_, std::move(plan));
  }

 private:
  std::shared_ptr<LocalRuntime> runtime_;
};

class ServerPlan final : public EnginePlan {
 public:
  explicit ServerPlan(RemotePlan plan) : plan_(std::move(plan)) {}

  Shape shape() const override { return plan_.shape(); }
  const Report& report() const override { return plan_.report(); }
  const RemotePlan* remote_plan() const override { return &plan_; }

  absl::StatusOr<EngineProduct> Multiply(const OperandValues& values,
                                         const CallOptions& call) const override {
    return ToEngineProduct(plan_.Multiply(values, call));
  }

  absl::StatusOr<EngineProduct> Multiply(const RemoteOperands& operands, ResultLocation location,
                                         const CallOptions& call) const override {
    return location == ResultLocation::kServer
               ? ToEngineProduct(plan_.MultiplyAndStore(operands, call))
               : ToEngineProduct(plan_.Multiply(operands, call));
  }

 private:
  RemotePlan plan_;
};

class ServerSpMMPlan final : public EngineSpMMPlan {
 public:
  ServerSpMMPlan(Client client, Operand stored_matrix, SpMMLayoutOptions layout)
      : client_(std::move(client)),
        stored_matrix_(std::move(stored_matrix)),
        layout_(std::move(layout)) {}

  const SpMMPlan* local_plan() const override { return nullptr; }

  absl::StatusOr<DenseProduct> Multiply(const DenseView& x, const std::optional<DenseView>& addend,
                                        const SpMMRunOptions& options,
                                        const CallOptions& call) const override {
    return client_.SpMM(SpMMOperands{stored_matrix_, x, addend}, {layout_, options}, call);
  }

 private:
  Client client_;
  Operand stored_matrix_;
  SpMMLayoutOptions layout_;
};

class RemoteEngine final : public Engine {
 public:
  explicit RemoteEngine(Client client) : client_(std::move(client)) {}

  const Client* client() const override { return &client_; }

  absl::StatusOr<ServerInfo> GetInfo(const CallOptions& call) const override {
    return client_.Info(call);
  }

  absl::StatusOr<EngineProduct> SpGEMM(const RemoteOperands& operands, const SpGEMMOptions& options,
                                       ResultLocation location,
                                       const CallOptions& call) const override {
    return location == ResultLocation::kServer
               ? ToEngineProduct(client_.SpGEMMAndStore(operands, options, call))
               : ToEngineProduct(client_.SpGEMM(operands, options, call));
  }

  absl::StatusOr<UnsortedProduct> SpGEMMUnsorted(const RemoteOperands& operands,
                                                 const SpGEMMOptions& options,
                                                 const CallOptions& call) const override {
    return client_.SpGEMMUnsorted(operands, options, call);
  }

  absl::StatusOr<ProductSize> Estimate(const RemoteOperands& operands, const SpGEMMOptions& options,
                                       const CallOptions& call) const override {
    return client_.Estimate(operands, options, call);
  }

  absl::StatusOr<std::unique_ptr<EnginePlan>> Analyze(const RemoteOperands& operands,
                                                      const SpGEMMOptions& options,
                                                      const CallOptions& call) const override {
    ASSIGN_OR_RETURN(RemotePlan plan, client_.Analyze(operands, options, call));
    return std::make_unique<ServerPlan>(std::move(plan));
  }

  absl::StatusOr<DenseProduct> SpMM(const SpMMOperands& operands, const SpMMOptions& options,
                                    const CallOptions& call) const override {
    return client_.SpMM(operands, options, call);
  }

  absl::StatusOr<ArrayOperand> ApplyArrayOperation(ArrayOperation operation, const ArrayOperand& x,
                                                   const std::optional<ArrayOperand>& y,
                                                   const ArrayOptions& options,
                                                   const CallOptions& call) const override {
    return client_.ApplyArrayOperation(operation, x, y, options, call);
  }

  absl::StatusOr<SpMMReport> TimeSpMM(const Operand& a, const DenseShape& x,
                                      const SpMMOptions& options,
                                      const CallOptions& call) const override {
    const auto* stored = std::get_if<StoredMatrix>(&a);
    if (stored == nullptr) return InvalidArgument("TimeSpMM on a server requires a stored matrix");
    return client_.TimeSpMM(*stored, x, options, call);
  }

  absl::StatusOr<MicrobenchmarkReport> RunMicrobenchmarks(const MicrobenchmarkOptions& options,
                                                          const CallOptions& call) const override {
    return client_.RunMicrobenchmarks(options, call);
  }

  absl::StatusOr<std::unique_ptr<EngineSpMMPlan>> PrepareSpMM(
      const Operand& a, const DenseShape& /*x*/, const SpMMLayoutOptions& options,
      const CallOptions& call) const override {
    // The server caches layouts only for stored matrices.
    Operand stored_matrix = a;
    if (const auto* matrix = std::get_if<CsrMatrix>(&a)) {
      ASSIGN_OR_RETURN(stored_matrix, client_.Store(*matrix, call));
    }
    return std::make_unique<ServerSpMMPlan>(client_, std::move(stored_matrix), options);
  }

 private:
  Client client_;
};

}  // namespace

std::unique_ptr<Engine> Engine::CreateLocal(LocalEngineOptions options) {
  return std::make_unique<LocalEngine>(std::move(options));
}

std::unique_ptr<Engine> Engine::CreateRemote(Client client) {
  return std::make_unique<RemoteEngine>(std::move(client));
}

}  // namespace sparsewire
