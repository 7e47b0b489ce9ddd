// Reads dense, sparse and scalar operands, and runs SpMM and array operations on an Engine.
#include "client/python/native/dense_calls.h"

#include <nanobind/stl/unique_ptr.h>

#include <algorithm>
#include <complex>
#include <cstddef>
#include <optional>
#include <type_traits>

#include "client/python/native/spmm_fast_path.h"
#include "sparsewire/array_fields.h"

namespace sparsewire::python {
namespace {

// Reads one argument of a call, and keeps the buffer of a NumPy array until it is destroyed.
class Argument {
 public:
  explicit Argument(nb::handle object) : object_(object) {}

  DenseView ReadDenseView() { return RequireSupported(array_.emplace(object_).GetDenseView()); }

  DenseOperand ReadDenseOperand() {
    if (const auto* stored = TryGetStored<StoredArray>(object_)) return *stored;
    return ReadDenseView();
  }

  ArrayOperand ReadArrayOperand() {
    if (const auto* stored = TryGetStored<StoredArray>(object_)) return *stored;
    if (const auto* stored = TryGetStored<StoredMatrix>(object_)) return *stored;
    if (nb::isinstance<CsrMatrix>(object_)) return nb::cast<const CsrMatrix&>(object_);
    PyObject* const number = object_.ptr();
    if (PyFloat_Check(number)) return Scalar(PyFloat_AsDouble(number));
    if (PyLong_Check(number)) return Scalar(nb::cast<int64_t>(object_));
    if (PyComplex_Check(number)) {
      return Scalar(std::complex(PyComplex_RealAsDouble(number), PyComplex_ImagAsDouble(number)));
    }
    return DenseArray(ReadDenseView());
  }

  // Calls the method `read`, unless the argument is None.
  template <typename T>
  std::optional<T> ReadOptional(T (Argument::*read)()) {
    return object_.is_none() ? std::nullopt : std::optional((this->*read)());
  }

 private:
  nb::handle object_;
  std::optional<ArrayView> array_;
};

nb::tuple ToPythonProduct(DenseProduct product) {
  return nb::make_tuple(ToNumpy(std::move(product.matrix)), std::move(product.report));
}

// With `stores_result`, Y stays on the server.
nb::tuple RunSpMM(const EngineHandle& engine, nb::handle a, nb::handle x, nb::handle addend,
                  bool stores_result, const nb::dict& keywords) {
  Argument x_argument(x);
  Argument addend_argument(addend);
  const SpMMOperands operands{ReadOperand(a), x_argument.ReadDenseOperand(),
                              addend_argument.ReadOptional(&Argument::ReadDenseOperand)};
  SpMMOptions options;
  InterruptibleCall interruptible(keywords, options.layout, options.run);
  if (!stores_result) {
    return ToPythonProduct(interruptible.Run(
        [&](const CallOptions& call) { return engine->SpMM(operands, options, call); }));
  }
  const Client& client = GetClient(engine);
  StoredDenseProduct y = interruptible.Run(
      [&](const CallOptions& call) { return client.SpMMAndStore(operands, options, call); });
  return nb::make_tuple(ToPython(std::move(y.array)), std::move(y.report));
}

std::unique_ptr<EngineSpMMPlan> CreateSpMMPlan(const EngineHandle& engine, const CsrMatrix& a,
                                               nb::handle vectors, const nb::dict& keywords) {
  const DenseShape x = Argument(vectors).ReadDenseView().shape();
  SpMMLayoutOptions options;
  return InterruptibleCall(keywords, options).Run([&](const CallOptions& call) {
    return engine->PrepareSpMM(a, x, options, call);
  });
}

nb::tuple RunSpMMPlan(const EngineSpMMPlan& plan, nb::handle x, nb::handle addend,
                      const nb::dict& keywords) {
  Argument x_argument(x);
  Argument addend_argument(addend);
  const DenseView x_view = x_argument.ReadDenseView();
  const auto addend_view = addend_argument.ReadOptional(&Argument::ReadDenseView);
  SpMMRunOptions options;
  return ToPythonProduct(InterruptibleCall(keywords, options).Run([&](const CallOptions& call) {
    return plan.Multiply(x_view, addend_view, options, call);
  }));
}

// Copies the values, because they may be those of an operand.
nb::object CopyToNumpy(const DenseArray& array) {
  DenseMatrix copy(array.shape());
  std::copy_n(static_cast<const std::byte*>(array.values().data), array.values().bytes(),
              static_cast<std::byte*>(copy.mutable_view().values.data));
  return ToNumpy(std::move(copy));
}

nb::object RunArrayOperation(const EngineHandle& engine, nb::handle name, nb::handle x,
                             nb::handle y, const nb::dict& keywords) {
  ArrayOperation operation{};
  ReadValue("operation", name, operation);
  Argument x_argument(x);
  Argument y_argument(y);
  const ArrayOperand x_operand = x_argument.ReadArrayOperand();
  const auto y_operand = y_argument.ReadOptional(&Argument::ReadArrayOperand);
  ArrayOptions options;
  ArrayOperand result = InterruptibleCall(keywords, options).Run([&](const CallOptions& call) {
    return engine->ApplyArrayOperation(operation, x_operand, y_operand, options, call);
  });
  const auto convert = []<typename T>(T& value) -> nb::object {
    if constexpr (std::is_same_v<T, DenseArray>) {
      return CopyToNumpy(value);
    } else if constexpr (std::is_same_v<T, Scalar>) {
      std::unreachable();
    } else {
      return ToPython(std::move(value));
    }
  };
  return std::visit(convert, result);
}

nb::object StoreArray(const EngineHandle& engine, nb::handle array, const nb::dict& keywords) {
  const Client& client = GetClient(engine);
  Argument argument(array);
  const DenseView view = argument.ReadDenseView();
  return ToPython(InterruptibleCall(keywords).Run(
      [&](const CallOptions& call) { return client.Store(view, call); }));
}

}  // namespace

void BindDenseCalls(nb::module_& module, nb::class_<EngineHandle>& engine) {
  using nb::arg;
  nb::class_<EngineSpMMPlan>(module, "SpMMPlan")
      .def("multiply", RunSpMMPlan, arg(), arg().none(), arg())
      .def("try_fast_multiply", TryFastPlanMultiply);
  engine.def("spmm", RunSpMM, arg(), arg(), arg().none(), arg(), arg())
      .def("try_fast_spmm", TryFastSpMM, arg(), arg(), arg(), arg().none(), arg())
      .def("prepare_spmm", CreateSpMMPlan)
      .def("apply_array_operation", RunArrayOperation, arg(), arg(), arg().none(), arg())
      .def("store_array", StoreArray);
}

}  // namespace sparsewire::python
