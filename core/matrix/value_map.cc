// Implements the value maps of the semirings.
#include "core/matrix/value_map.h"

#include <algorithm>
#include <complex>
#include <cstring>
#include <utility>

#include "core/base/status.h"
#include "core/matrix/convert.h"
#include "core/matrix/form_cache.h"
#include "core/matrix/type_rules.h"

namespace sparsewire {
namespace {

// Tests the values in their own type, which `to` may be too narrow for.
void MapToBooleans(Values from, MutableValues to) {
  constexpr int64_t kBatchSize = 1024;
  Boolean batch[kBatchSize];
  WithType(from.type, [&]<typename T>(T) {
    for (int64_t begin = 0; begin < to.size; begin += kBatchSize) {
      const int64_t count = std::min(kBatchSize, to.size - begin);
      const T* const values = from.as<T>().data() + begin;
      for (int64_t i = 0; i < count; ++i) batch[i] = values[i] != T{0} ? 1 : 0;
      ConvertValues({ValueType::kBool, batch, count}, to.slice(begin, begin + count));
    }
  });
}

}  // namespace

ValueMap GetValueMap(Semiring semiring, OperandPosition position, bool conjugate) {
  const SemiringTraits traits = GetTraits(semiring);
  if (traits.is_boolean) return ValueMap::kIsNonzero;
  const bool is_ignored =
      traits.ignores_values ||
      (traits.multiply == MultiplyOperation::kFirst && position != OperandPosition::kFirst) ||
      (traits.multiply == MultiplyOperation::kSecond && position != OperandPosition::kLast);
  if (is_ignored && position != OperandPosition::kAddend) {
    // The identity of the kernel semiring's multiply operator.
    return traits.add_is_plus ? ValueMap::kOne : ValueMap::kZero;
  }
  return conjugate ? ValueMap::kConjugate : ValueMap::kIdentity;
}

bool NeedsConversion(ValueType from, ValueType to, ValueMap map) {
  if (from != to) return true;
  return map == ValueMap::kConjugate ? IsComplexType(to) : map != ValueMap::kIdentity;
}

absl::Status MapValues(Values from, ValueMap map, MutableValues to, CancellationPoller& poller) {
  return poller.ForEachStep(to.size, [&](int64_t begin, int64_t end) {
    const Values input = map == ValueMap::kOne ? Values() : from.slice(begin, end);
    const MutableValues output = to.slice(begin, end);
    if (map == ValueMap::kZero) {
      std::memset(output.data, 0, output.bytes());
    } else if (map == ValueMap::kIsNonzero && input.type != ValueType::kPattern) {
      MapToBooleans(input, output);
    } else {
      ConvertValues(input, output);
    }
    if (map != ValueMap::kConjugate) return;
    WithType(output.type, [&]<typename T>(T) {
      if constexpr (kIsComplex<T>) {
        for (T& value : output.as<T>()) value = std::conj(value);
      }
    });
  });
}

absl::StatusOr<CsrMatrix> ConvertMatrix(const CsrMatrix& matrix, ValueType type, ValueMap map,
                                        CancellationPoller& poller) {
  if (!NeedsConversion(matrix.type(), type, map)) return matrix;
  const FormId id{FormKind::kConverted, std::to_underlying(type), std::to_underlying(map)};
  return FormCache::GetMatrix(matrix, id, [&]() -> absl::StatusOr<CsrMatrix> {
    ValueBuffer values(type, matrix.nnz());
    RETURN_IF_ERROR(MapValues(matrix.values(), map, values.mutable_view(), poller));
    return matrix.WithValues(std::move(values));
  });
}

}  // namespace sparsewire
