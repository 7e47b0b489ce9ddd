// Selects the SIMD primitives of the backend being compiled. Each backend directory defines the
// same names, and the headers in portable/ document their contracts:
//
//   sparse.h            filling arrays, copying and scaling rows, updating a dense accumulator
//   sort.h              sorting one short row in each lane, or one list (in rvv/register_sort.h)
//   enumeration_sort.h  sorting and summing the products of one short row
//   shifted.h           rows whose pattern is that of the previous row, shifted by one column
//   panel.h             register tiles of the `blocked` kernel
//   search.h            mask lookup and top-k selection
//   index_map.h         the numeric phase of a plan
//   marks.h             scanning a byte for each column; only AVX2 has it
//   top_k.h             top-k selection in registers; only AVX2 has it
//   dense.h             SpMM
//
// avx2/ is the exception: the portable primitives already compile to AVX2 instructions, so it only
// adds more constrained overloads of those that gain from intrinsics, and replaces sort.h.
//
// rvv/general.h has no portable form: the general kernels call it only if kHasSimdAccumulate.
// Each vector.h wraps the vector types of its backend.
// scalar.h holds the scalar loops that all backends share.
#pragma once

// IWYU pragma: begin_exports
#ifdef SPARSEWIRE_RVV
#include "kernels/simd/rvv/dense.h"
#include "kernels/simd/rvv/enumeration_sort.h"
#include "kernels/simd/rvv/general.h"
#include "kernels/simd/rvv/index_map.h"
#include "kernels/simd/rvv/panel.h"
#include "kernels/simd/rvv/register_sort.h"
#include "kernels/simd/rvv/search.h"
#include "kernels/simd/rvv/shifted.h"
#include "kernels/simd/rvv/sort.h"
#include "kernels/simd/rvv/sparse.h"
#else
#include "kernels/simd/portable/dense.h"
#include "kernels/simd/portable/enumeration_sort.h"
#include "kernels/simd/portable/index_map.h"
#include "kernels/simd/portable/panel.h"
#include "kernels/simd/portable/search.h"
#include "kernels/simd/portable/shifted.h"
#include "kernels/simd/portable/sparse.h"
#endif
#ifdef SPARSEWIRE_AVX2
#include "kernels/simd/avx2/lane_sort.h"
#include "kernels/simd/avx2/marks.h"
#include "kernels/simd/avx2/panel.h"
#include "kernels/simd/avx2/sort.h"
#include "kernels/simd/avx2/sparse.h"
#include "kernels/simd/avx2/top_k.h"
#else
#include "kernels/simd/portable/marks.h"
#include "kernels/simd/portable/top_k.h"
#ifndef SPARSEWIRE_RVV
#include "kernels/simd/portable/sort.h"
#endif
#endif
// IWYU pragma: end_exports
