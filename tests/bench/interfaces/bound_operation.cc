// Reads the operands of a benchmark request, and does the untimed set-up of its calls.
#include "tests/bench/interfaces/bound_operation.h"

#include <filesystem>
#include <map>
#include <memory>
#include <nlohmann/json.hpp>
#include <optional>
#include <type_traits>
#include <variant>

#include "sparsewire/array_fields.h"
#include "sparsewire/fields.h"
#include "sparsewire/matrix_market.h"
#include "tests/bench/options.h"

namespace sparsewire {
namespace {

struct Request {
  CsrMatrix ReadOperand(const std::string& name) const {
    return ReadMatrixMarket(operands.at(name), ParseEnum<ValueType>(type).value()).value();
  }

  std::optional<CsrMatrix> FindOperand(const std::string& name) const {
    return operands.contains(name) ? std::optional(ReadOperand(name)) : std::nullopt;
  }

  // structures.py names the dense operands x and xs.
  Array ReadArray(const std::string& name) const {
    const auto matrix = std::make_shared<CsrMatrix>(ReadOperand(name));
    if (!std::filesystem::path(operands.at(name)).stem().string().starts_with('x')) return *matrix;
    return DenseArray({matrix->rows(), matrix->cols(), matrix->values()}, matrix);
  }

  template <typename Options>
  Options GetOptions() const {
    Options result;
    result.threads = 1;
    for (const auto& [name, text] : options) bench::SetOption(name, text, result);
    return result;
  }

  std::string function;
  bool is_stored = false;
  std::string type;
  std::map<std::string, std::string> operands;
  std::map<std::string, std::string> options;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Request, function, is_stored, type, operands, options)

template <typename Result>
int64_t CountEntries(const Result& result) {
  if constexpr (requires { result.value(); }) {
    return CountEntries(result.value());
  } else if constexpr (requires { result.matrix; }) {
    return CountEntries(result.matrix);
  } else if constexpr (requires { result.array; }) {
    return CountEntries(result.array);
  } else if constexpr (requires { result.arrays; }) {
    return std::ssize(result.arrays.columns);
  } else if constexpr (requires { result.shape().nnz; }) {
    return result.shape().nnz;
  } else if constexpr (requires { result.shape(); }) {
    return result.shape().size();
  } else if constexpr (std::is_same_v<Result, Scalar>) {
    return 1;
  } else {
    return std::visit([](const auto& array) { return CountEntries(array); }, result);
  }
}

BoundOperation MakeBoundOperation(const auto& library, const auto& rpc) {
  return {[=] { return CountEntries(library()); }, [=] { return CountEntries(rpc()); }};
}

BoundOperation BindSpGEMM(const Client& client, const Request& request) {
  Operands operands{request.ReadOperand("a"), request.ReadOperand("b")};
  operands.third = request.FindOperand("third");
  operands.mask = request.FindOperand("mask");
  operands.addend = request.FindOperand("addend");
  const auto options = request.GetOptions<SpGEMMOptions>();
  const RemoteOperands remote = ToRemote(operands);
  if (request.function == "unsorted") {
    return MakeBoundOperation([=] { return SpGEMMUnsorted(operands, options); },
                              [=] { return client.SpGEMMUnsorted(remote, options); });
  }
  if (request.function == "plan") {
    const Plan plan = Plan::Analyze(operands, options).value();
    const RemotePlan remote_plan = client.Analyze(remote, options).value();
    const auto get_values = [=] { return OperandValues{operands.a.values(), operands.b.values()}; };
    return MakeBoundOperation([=] { return plan.Multiply(get_values()); },
                              [=] { return remote_plan.Multiply(get_values()); });
  }
  const auto multiply = [=] { return SpGEMM(operands, options); };
  if (!request.is_stored) {
    return MakeBoundOperation(multiply, [=] { return client.SpGEMM(remote, options); });
  }
  const RemoteOperands stored{client.Store(operands.a).value(), client.Store(operands.b).value()};
  return MakeBoundOperation(multiply, [=] { return client.SpGEMMAndStore(stored, options); });
}

BoundOperation BindSpMM(const Client& client, const Request& request) {
  const CsrMatrix a = request.ReadOperand("a");
  const auto x = std::get<DenseArray>(request.ReadArray("b"));
  const SpMMOptions options{.run = request.GetOptions<SpMMRunOptions>()};
  if (request.function == "spmm") {
    return MakeBoundOperation([=] { return SpMM(a, x.view(), options); },
                              [=] { return client.SpMM(a, x.view(), options); });
  }
  const auto multiply = [=, plan = SpMMPlan::Prepare(a, x.shape()).value()] {
    DenseMatrix y(plan.result_shape());
    static_cast<void>(plan.Multiply(x.view(), y.mutable_view(), options.run).value());
    return y;
  };
  const StoredMatrix stored_a = client.Store(a).value();
  if (!request.is_stored) {
    return MakeBoundOperation(multiply, [=] { return client.SpMM(stored_a, x.view(), options); });
  }
  const SpMMOperands stored{stored_a, client.Store(x.view()).value()};
  return MakeBoundOperation(multiply, [=] { return client.SpMMAndStore(stored, options); });
}

ArrayOperand StoreArray(const Client& client, const Array& array) {
  if (const auto* matrix = std::get_if<CsrMatrix>(&array)) return client.Store(*matrix).value();
  return client.Store(std::get<DenseArray>(array).view()).value();
}

BoundOperation BindArrayOperation(const Client& client, const Request& request) {
  const auto operation = ParseEnum<ArrayOperation>(request.function).value();
  const auto options = request.GetOptions<ArrayOptions>();
  const Array x = request.ReadArray("a");
  const ArrayOperand stored_x = StoreArray(client, x);
  std::optional<Array> y;
  std::optional<ArrayOperand> stored_y;
  if (request.operands.contains("b"))
    stored_y = StoreArray(client, y.emplace(request.ReadArray("b")));
  return MakeBoundOperation(
      [=] { return ApplyArrayOperation(operation, x, y, options); },
      [=] { return client.ApplyArrayOperation(operation, stored_x, stored_y, options); });
}

}  // namespace

BoundOperation BindOperation(const Client& client, const std::string& request) {
  const auto parsed = nlohmann::json::parse(request).get<Request>();
  if (parsed.function.ends_with("spmm")) return BindSpMM(client, parsed);
  if (ParseEnum<ArrayOperation>(parsed.function).ok()) return BindArrayOperation(client, parsed);
  return BindSpGEMM(client, parsed);
}

}  // namespace sparsewire
