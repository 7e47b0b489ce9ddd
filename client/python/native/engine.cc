// Binds Engine, its plans and stored matrices. Each binding reads the operands and keywords, makes
// one call without the GIL, and converts the result.
#include "client/python/native/engine.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/unique_ptr.h>

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "client/bench/saved_run.h"
#include "client/python/native/arrays.h"
#include "client/python/native/bsr_fast_path.h"
#include "client/python/native/call.h"
#include "client/python/native/dense_calls.h"
#include "client/python/native/fields.h"
#include "client/python/native/handles.h"
#include "sparsewire/bench.h"
#include "sparsewire/engine.h"

namespace sparsewire::python {
namespace {

using StoredMatrixHandle = ForkSafeHandle<StoredMatrix>;
using StoredArrayHandle = ForkSafeHandle<StoredArray>;

nb::tuple ToPythonProduct(EngineProduct product) {
  return nb::make_tuple(
      std::visit([](auto& matrix) { return ToPython(std::move(matrix)); }, product.matrix),
      std::move(product.report));
}

// Makes `operand` share the arrays of `other` if they are equal. The client sends shared arrays
// once, but Python may have converted the arrays of P and of P.T separately.
void ShareEqualArrays(const Operand& other, Operand& operand) {
  const auto* first = std::get_if<CsrMatrix>(&other);
  auto* second = std::get_if<CsrMatrix>(&operand);
  if (first != nullptr && second != nullptr &&
      RunWithoutGil([&] { return IsBitwiseEqual(*first, *second); })) {
    *second = *first;
  }
}

// Reads a dict with the keys "a" and "b", and optionally "third", "mask" and "addend".
RemoteOperands ReadOperands(const nb::dict& matrices, bool is_remote) {
  const auto read_optional = [&](const char* key) {
    return matrices.contains(key) ? std::optional(ReadOperand(matrices[key])) : std::nullopt;
  };
  RemoteOperands operands{ReadOperand(matrices["a"]), ReadOperand(matrices["b"]),
                          read_optional("third"), read_optional("mask"), read_optional("addend")};
  if (is_remote) {
    ShareEqualArrays(operands.a, operands.b);
    if (operands.third) ShareEqualArrays(operands.a, *operands.third);
  }
  return operands;
}

// Calls `function(operands, options, call)` with the arguments of an SpGEMM.
template <typename Function>
auto RunWithSpGEMMArguments(const nb::dict& matrices, const nb::dict& keywords, bool is_remote,
                            const Function& function) {
  const RemoteOperands operands = ReadOperands(matrices, is_remote);
  SpGEMMOptions options;
  return InterruptibleCall(keywords, options).Run([&](const CallOptions& call) {
    return function(operands, options, call);
  });
}

template <ResultLocation kLocation>
nb::tuple RunSpGEMM(const EngineHandle& engine, const nb::dict& matrices,
                    const nb::dict& keywords) {
  return ToPythonProduct(
      RunWithSpGEMMArguments(matrices, keywords, engine.is_remote(),
                             [&](const auto& operands, const auto& options, const auto& call) {
                               return engine->SpGEMM(operands, options, kLocation, call);
                             }));
}

nb::tuple RunSpGEMMUnsorted(const EngineHandle& engine, const nb::dict& matrices,
                            const nb::dict& keywords) {
  UnsortedProduct product = RunWithSpGEMMArguments(
      matrices, keywords, engine.is_remote(),
      [&](const auto&... arguments) { return engine->SpGEMMUnsorted(arguments...); });
  return nb::make_tuple(std::move(product.arrays), std::move(product.report));
}

// Returns (products, shape, nnz, bytes).
nb::tuple EstimateSize(const EngineHandle& engine, const nb::dict& matrices,
                       const nb::dict& keywords) {
  const ProductSize size = RunWithSpGEMMArguments(
      matrices, keywords, engine.is_remote(),
      [&](const auto&... arguments) { return engine->Estimate(arguments...); });
  const Shape& shape = size.result;
  return nb::make_tuple(size.products, nb::make_tuple(shape.rows, shape.cols), shape.nnz,
                        Name(shape.type), shape.bytes());
}

PlanHandle CreatePlan(const EngineHandle& engine, const nb::dict& matrices,
                      const nb::dict& keywords) {
  return {RunWithSpGEMMArguments(
              matrices, keywords, engine.is_remote(),
              [&](const auto&... arguments) { return engine->Analyze(arguments...); }),
          engine.is_remote()};
}

// Raises the error that an SpGEMM would give for these shapes and options, without running it.
void ValidateSpGEMM(const nb::dict& matrices, const nb::dict& keywords) {
  RunWithSpGEMMArguments(
      matrices, keywords, false,
      [](const auto& operands, const auto& options, const auto& call) -> absl::Status {
        const absl::StatusOr<Operands> local = FetchOperands(operands, call);
        return local.ok() ? WorkingBytes(GetShapes(*local), options).status() : local.status();
      });
}

template <ResultLocation kLocation>
nb::tuple RunPlan(const PlanHandle& plan, const nb::dict& matrices, const nb::dict& keywords) {
  const RemoteOperands operands = ReadOperands(matrices, plan.is_remote());
  return ToPythonProduct(InterruptibleCall(keywords).Run(
      [&](const CallOptions& call) { return plan->Multiply(operands, kLocation, call); }));
}

EngineHandle CreateRemoteEngine(const std::string& address, const nb::dict& keywords) {
  RejectForkOfGrpcUser();
  ClientOptions options;
  for (const auto& [name, value] : keywords) ReadKeyword(name, value, options);
  return {Engine::CreateRemote(GetValueOrRaise(Client::Connect(address, options))), true};
}

template <std::derived_from<RemoteObject> Stored>
const RemoteObject& GetRemoteObject(const ForkSafeHandle<Stored>& stored) {
  return *stored;
}

const RemoteObject& GetRemoteObject(const PlanHandle& plan) {
  if (!plan.is_remote()) throw nb::type_error("this operation requires a plan on a server");
  return *plan->remote_plan();
}

Shape ToShape(const Shape& shape) { return shape; }
Shape ToShape(const DenseShape& shape) {
  return {shape.rows, shape.cols, shape.size(), shape.type};
}

// Defines a class with the shape properties and the methods of RemoteObject.
template <typename Handle>
nb::class_<Handle> BindRemoteObject(nb::module_& module, const char* name) {
  return BindShape(nb::class_<Handle>(module, name),
                   [](const Handle& self) { return ToShape(self->shape()); })
      .def_prop_ro("handle", [](const Handle& self) { return GetRemoteObject(self).handle(); })
      .def("detach", [](const Handle& self) { GetRemoteObject(self).Detach(); })
      .def("release", [](const Handle& self, const nb::dict& keywords) {
        const RemoteObject& object = GetRemoteObject(self);
        InterruptibleCall(keywords).Run(
            [&](const CallOptions& call) { return object.Release(call); });
      });
}

CsrMatrix FetchMatrix(const StoredMatrixHandle& matrix, const nb::dict& keywords) {
  return InterruptibleCall(keywords).Run(
      [&](const CallOptions& call) { return matrix->Fetch(call); });
}

nb::object TransposeMatrix(const StoredMatrixHandle& matrix, const nb::dict& keywords) {
  return ToPython(InterruptibleCall(keywords).Run(
      [&](const CallOptions& call) { return matrix->Transposed(call); }));
}

nb::object FetchArray(const StoredArrayHandle& array, const nb::dict& keywords) {
  return ToNumpy(
      InterruptibleCall(keywords).Run([&](const CallOptions& call) { return array->Fetch(call); }));
}

nb::object ReshapeArray(const StoredArrayHandle& array, int64_t rows, int64_t cols) {
  return ToPython(GetValueOrRaise(array->Reshape(rows, cols)));
}

nb::object StoreMatrix(const EngineHandle& engine, const CsrMatrix& matrix,
                       const nb::dict& keywords) {
  const Client& client = GetClient(engine);
  return ToPython(InterruptibleCall(keywords).Run(
      [&](const CallOptions& call) { return client.Store(matrix, call); }));
}

nb::object FindObject(const EngineHandle& engine, const std::string& handle,
                      const nb::dict& keywords) {
  const Client& client = GetClient(engine);
  auto object = InterruptibleCall(keywords).Run(
      [&](const CallOptions& call) { return client.FindAny(handle, call); });
  return std::visit([](auto& stored) { return ToPython(std::move(stored)); }, object);
}

template <auto kListMethod>
nb::list ListObjects(const EngineHandle& engine, const nb::dict& keywords) {
  const Client& client = GetClient(engine);
  auto objects = InterruptibleCall(keywords).Run(
      [&](const CallOptions& call) { return (client.*kListMethod)(call); });
  nb::list list;
  for (auto& object : objects) list.append(ToPython(std::move(object)));
  return list;
}

nb::object GetServerInfo(const EngineHandle& engine, const nb::dict& keywords) {
  return ToRecord(InterruptibleCall(keywords).Run(
      [&](const CallOptions& call) { return engine->GetInfo(call); }));
}

nb::object TuneServer(const EngineHandle& engine, const nb::dict& keywords) {
  const Client& client = GetClient(engine);
  return ToRecord(
      InterruptibleCall(keywords).Run([&](const CallOptions& call) { return client.Tune(call); }));
}

// `matrices` maps names to matrices. Returns the run as JSON text.
std::string RunBench(const EngineHandle& engine, const nb::dict& matrices,
                     const nb::dict& keywords) {
  std::vector<BenchMatrix> inputs;
  for (const auto& [name, matrix] : matrices) {
    inputs.push_back({nb::cast<std::string>(name),
                      [copy = nb::cast<const CsrMatrix&>(matrix)] { return copy; }});
  }
  const Engine& target = *engine;
  BenchOptions options;
  return internal::DumpJson(InterruptibleCall(keywords, options).Run([&](const CallOptions& call) {
    return Bench(target, inputs, options, call);
  }));
}

// These take and return runs as JSON text.
void BindBenchReports(nb::module_& module) {
  module.def("read_bench_run", [](const std::string& path) {
    return internal::DumpJson(GetValueOrRaise(ReadBenchRun(path)));
  });
  module.attr("DEFAULT_TOLERANCE_PERCENT") = kDefaultTolerancePercent;
  module.def("compare_with_baseline", [](const char* text, const char* baseline, double tolerance) {
    Json run = Json::parse(text);
    GetValueOrRaise(CompareWithBaseline(run, Json::parse(baseline), tolerance));
    return internal::DumpJson(run);
  });
  module.def("format_bench_html",
             [](const char* text) { return FormatBenchHtml(Json::parse(text)); });
}

// Does nothing in a forked process, because the connection and its objects belong to the parent.
void CloseClient(const EngineHandle& engine) {
  if (IsForkOfGrpcUser()) return;
  const Client& client = GetClient(engine);
  RunWithoutGil([&] { client.Close(); });
}

// Returns (sent_bytes, received_bytes).
nb::tuple GetTraffic(const EngineHandle& engine) {
  const Traffic traffic = GetClient(engine).traffic();
  return nb::make_tuple(traffic.sent_bytes, traffic.received_bytes);
}

}  // namespace

void BindEngine(nb::module_& module) {
  BindRemoteObject<StoredMatrixHandle>(module, "StoredMatrix")
      .def("fetch", FetchMatrix)
      .def("transpose", TransposeMatrix);
  BindRemoteObject<StoredArrayHandle>(module, "StoredArray")
      .def("fetch", FetchArray)
      .def("reshape", ReshapeArray);
  BindRemoteObject<ForkSafeHandle<ListedPlan>>(module, "ListedPlan");

  BindRemoteObject<PlanHandle>(module, "Plan")
      .def("get_report", [](const PlanHandle& self) { return self->report(); })
      .def("multiply", RunPlan<ResultLocation::kLocal>)
      .def("multiply_and_store", RunPlan<ResultLocation::kServer>);

  nb::class_<EngineHandle> engine(module, "Engine");
  BindDenseCalls(module, engine);
  engine.def_static("create_local", [] { return EngineHandle(Engine::CreateLocal(), false); })
      .def_static("create_remote", CreateRemoteEngine)
      .def_prop_ro("is_remote", &EngineHandle::is_remote)
      .def("spgemm", RunSpGEMM<ResultLocation::kLocal>)
      .def("spgemm_unsorted", RunSpGEMMUnsorted)
      .def("spgemm_and_store", RunSpGEMM<ResultLocation::kServer>)
      .def("estimate", EstimateSize)
      .def("analyze", CreatePlan)
      .def("bench", RunBench)
      .def("store", StoreMatrix)
      .def("find", FindObject)
      .def("list_matrices", ListObjects<&Client::List>)
      .def("list_arrays", ListObjects<&Client::ListArrays>)
      .def("list_plans", ListObjects<&Client::ListPlans>)
      .def("get_server_info", GetServerInfo)
      .def("tune", TuneServer)
      .def("close", CloseClient)
      .def("get_traffic", GetTraffic);

  BindBenchReports(module);
  module.def("try_fast_bsr_product", TryFastBsrProduct);
  module.def("validate_spgemm", ValidateSpGEMM);
}

}  // namespace sparsewire::python
