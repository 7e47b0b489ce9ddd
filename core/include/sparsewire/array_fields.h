// The field list of ArrayOptions. fields.h describes field lists.
#pragma once

#include <tuple>

#include "sparsewire/array_operations.h"
#include "sparsewire/fields.h"

namespace sparsewire {

template <>
struct Fields<ArrayOptions> {
  using S = ArrayOptions;
  static constexpr std::tuple kList = {
      Field{"transpose_x", &S::transpose_x, "Use the transpose of x"},
      Field{"transpose_y", &S::transpose_y, "Use the transpose of y"},
      Field{"axis", &S::axis, "The dimension to reduce: 0 for rows, 1 for columns"},
      Field{"type", &S::type, "The value type to convert to"},
      Field{"row_begin", &S::row_begin, "The first row of the slice"},
      Field{"row_end", &S::row_end, "The row after the last row of the slice"},
      Field{"rows", &S::rows, "The number of rows of the new shape"},
      Field{"cols", &S::cols, "The number of columns of the new shape"},
      Field{"triangle", &S::triangle, "Keep only this triangle"},
      ReuseField<SpGEMMOptions>("diagonal_offset", &S::diagonal_offset),
      ReuseField<SpGEMMOptions>("threshold", &S::threshold),
      ReuseField<SpGEMMOptions>("drop_zeros", &S::drop_zeros),
      ReuseField<SpGEMMOptions>("top_k", &S::top_k),
      ReuseField<SpGEMMOptions>("smallest", &S::smallest),
      Field{"norm", &S::norm, "The order of the vector norm"},
      ReuseField<SpGEMMOptions>("threads", &S::threads),
  };
};

}  // namespace sparsewire
