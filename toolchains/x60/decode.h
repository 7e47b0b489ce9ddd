// Reduces an RV64GCV+Zba/Zbb/Zbs instruction to what timing needs: a cost class and its registers.
#pragma once

#include <array>
#include <cstdint>

namespace x60 {

enum class Kind : uint8_t {
  kAlu,
  kAluSlow,
  kMul,
  kMulWord,
  kDiv,
  kFp,
  kFma,
  kFpToInteger,
  kFpDiv,
  kLoad,
  kFpLoad,
  kStore,
  kAtomic,
  kBranch,
  kJump,
  kIndirectJump,
  kVset,
  kVsetKeepingLength,
  // Vector arithmetic that either pipe runs, unless it is masked.
  kVAdd,
  kVMul,
  kVWiden,
  kVWidenSlow,
  kVReduce,
  kVFpReduce,
  kVFpReduceOrdered,
  // Vector arithmetic that only the first pipe runs.
  kVLogic,
  kVNarrow,
  kVDiv,
  kVFpDiv,
  kVMaskLogic,
  kVScalarMove,
  kVToScalar,
  kVWholeMove,
  kVSlideDown,
  kVPermute,
  kVPermute16,
  kVCompress,
  // Vector memory.
  kVUnitStride,
  kVFirstFault,
  kVWholeRegister,
  kVMaskAccess,
  kVStrided,
  kVIndexed,
};

// One number space for the scalar registers. x0 doubles as "none".
using Register = uint8_t;
constexpr Register X(uint32_t n) { return n & 31; }
constexpr Register F(uint32_t n) { return 32 + (n & 31); }

// How many registers each field of a vector operand spans. kEighth to kDouble are multiples of
// LMUL.
enum class Span : uint8_t { kNone, kOne, kEighth, kQuarter, kHalf, kGroup, kDouble, kOpcodeWidth };

struct VectorOperand {
  Span span = Span::kNone;
  uint8_t first = 0;
};

struct Instruction {
  Kind kind = Kind::kAlu;
  Register destination = 0;
  std::array<Register, 3> sources{};  // A store's data is the second.
  bool is_double = false;
  bool masked = false;
  bool is_store = false;
  VectorOperand vd{}, vs1{}, vs2{};  // A vector store's data is `vd`.
  uint8_t element_bytes = 0;         // Vector memory: the width in the opcode.
  uint8_t fields = 1;                // Segment fields, or registers of a whole-register operation.
  uint8_t vtype = 0;
};

namespace internal {

constexpr uint32_t Bits(uint32_t word, int high, int low) {
  return (word >> low) & ((1u << (high - low + 1)) - 1);
}

inline Instruction DecodeCompressed(uint32_t w) {
  const Register rd = X(Bits(w, 11, 7)), rs2 = X(Bits(w, 6, 2)), sp = X(2);
  const Register high = X(8 + Bits(w, 9, 7)), low = X(8 + Bits(w, 4, 2));
  switch (Bits(w, 1, 0) * 8 + Bits(w, 15, 13)) {  // Octal: quadrant, funct3.
    case 000:
      return {Kind::kAlu, low, {sp}};
    case 001:
      return {Kind::kFpLoad, F(low), {high}};
    case 002:
    case 003:
      return {Kind::kLoad, low, {high}};
    case 005:
      return {Kind::kStore, 0, {high, F(low)}};
    case 006:
    case 007:
      return {Kind::kStore, 0, {high, low}};
    case 010:
    case 011:
    case 020:
      return {Kind::kAlu, rd, {rd}};
    case 012:
      return {Kind::kAlu, rd};
    case 013:
      return {Kind::kAlu, rd, {rd == sp ? sp : X(0)}};
    case 014:
      return {Kind::kAlu, high, {high, Bits(w, 11, 10) == 3 ? low : X(0)}};
    case 015:
      return {Kind::kJump};
    case 016:
    case 017:
      return {Kind::kBranch, 0, {high}};
    case 021:
      return {Kind::kFpLoad, F(rd), {sp}};
    case 022:
    case 023:
      return {Kind::kLoad, rd, {sp}};
    case 024:
      if (rs2 != 0) return {Kind::kAlu, rd, {rs2, Bits(w, 12, 12) ? rd : X(0)}};
      return {rd == X(1) ? Kind::kJump : Kind::kIndirectJump, X(Bits(w, 12, 12)), {rd}};
    case 025:
      return {Kind::kStore, 0, {sp, F(rs2)}};
    case 026:
    case 027:
      return {Kind::kStore, 0, {sp, rs2}};
    default:
      return {};
  }
}

inline Instruction DecodeFp(uint32_t w) {
  const uint32_t rd = Bits(w, 11, 7), rs1 = Bits(w, 19, 15), rs2 = Bits(w, 24, 20);
  const bool is_double = Bits(w, 25, 25);
  switch (Bits(w, 31, 27)) {
    case 0x02:
      return {Kind::kFp, F(rd), {F(rs1), F(rs2)}, is_double};
    case 0x03:
      return {Kind::kFpDiv, F(rd), {F(rs1), F(rs2)}, is_double};
    case 0x0b:
      return {Kind::kFpDiv, F(rd), {F(rs1)}, is_double};
    case 0x08:
      return {Kind::kFp, F(rd), {F(rs1)}};
    case 0x14:
      return {Kind::kFpToInteger, X(rd), {F(rs1), F(rs2)}};
    case 0x18:
    case 0x1c:
      return {Kind::kFpToInteger, X(rd), {F(rs1)}};
    case 0x1a:
    case 0x1e:
      return {Kind::kFp, F(rd), {X(rs1)}};
    default:
      return {Kind::kFp, F(rd), {F(rs1), F(rs2)}};
  }
}

inline Instruction DecodeVectorMemory(uint32_t w, bool is_store) {
  const uint32_t width = Bits(w, 14, 12), mode = Bits(w, 27, 26), rs2 = Bits(w, 24, 20);
  Instruction out{Kind::kVUnitStride, 0, {X(Bits(w, 19, 15))}};
  out.is_store = is_store;
  out.masked = !Bits(w, 25, 25);
  out.vd = {Span::kOpcodeWidth, X(Bits(w, 11, 7))};
  out.element_bytes = width == 0 ? 1 : 1 << (width - 4);
  out.fields = Bits(w, 31, 29) + 1;
  if (mode == 2) {
    out.kind = Kind::kVStrided;
    out.sources[1] = X(rs2);
  } else if (mode != 0) {
    out.kind = Kind::kVIndexed;
    out.vd.span = Span::kGroup;
    out.vs2 = {Span::kOpcodeWidth, X(rs2)};
  } else if (rs2 == 0x08) {
    out.kind = Kind::kVWholeRegister;
    out.vd.span = Span::kOne;
  } else if (rs2 == 0x0b) {
    out.kind = Kind::kVMaskAccess;
    out.vd.span = Span::kOne;
  } else if (rs2 == 0x10) {
    out.kind = Kind::kVFirstFault;
  }
  return out;
}

// A vector operation's cost class and the spans of its operands.
struct Shape {
  Kind kind;
  Span vd = Span::kGroup, vs2 = Span::kGroup, vs1 = Span::kGroup;
};

constexpr Shape Reduction(Kind kind) { return {kind, Span::kOne, Span::kGroup, Span::kOne}; }

inline Shape IntegerShape(uint32_t op, uint32_t form) {  // OPIVV (0), OPIVI (3), OPIVX (4).
  using enum Span;
  if (op <= 0x07 || (op >= 0x20 && op <= 0x23)) return {Kind::kVAdd};
  if (op == 0x0c && form == 0) return {Kind::kVPermute};
  if (op == 0x0e && form == 0) return {Kind::kVPermute16};
  if (op == 0x0f) return {Kind::kVSlideDown};
  if (op == 0x11 || op == 0x13 || (op >= 0x18 && op <= 0x1f)) return {Kind::kVLogic, kOne};
  if (op == 0x27) return form == 3 ? Shape{Kind::kVWholeMove, kOne, kOne} : Shape{Kind::kVMul};
  if (op >= 0x30) return Reduction(Kind::kVReduce);
  return op >= 0x2c ? Shape{Kind::kVNarrow, kGroup, kDouble} : Shape{Kind::kVLogic};
}

inline Shape MaskOrMultiplyShape(uint32_t op, uint32_t form,
                                 uint32_t vs1) {  // OPMVV (2), OPMVX (6).
  using enum Span;
  if (op <= 0x07) return Reduction(Kind::kVReduce);
  if (op <= 0x0b) return {Kind::kVAdd};
  if (op == 0x0f) return {Kind::kVSlideDown};
  if (op == 0x10)
    return form == 2 ? Shape{Kind::kVToScalar, kNone, kOne}
                     : Shape{Kind::kVScalarMove, kOne, kNone};
  if (op == 0x12) return {Kind::kVLogic, kGroup, vs1 < 4 ? kEighth : vs1 < 6 ? kQuarter : kHalf};
  if (op == 0x14 && vs1 < 0x10) return {Kind::kVScalarMove, kOne, kOne};  // vmsbf, vmsof, vmsif
  if (op == 0x14) return {Kind::kVLogic, kGroup, vs1 == 0x10 ? kOne : kNone};  // viota, vid
  if (op == 0x17) return {Kind::kVCompress, kGroup, kGroup, kOne};
  if (op < 0x18) return {Kind::kVLogic};
  if (op < 0x20) return {Kind::kVMaskLogic, kOne, kOne, kOne};
  if (op < 0x24) return {Kind::kVDiv};
  if (op < 0x30) return {Kind::kVMul};
  return {Kind::kVWiden, kDouble, op >= 0x34 && op <= 0x37 ? kDouble : kGroup};
}

inline Shape FloatShape(uint32_t op, uint32_t form, uint32_t vs1) {  // OPFVV (1), OPFVF (5).
  using enum Span;
  if (op == 0x03 || op == 0x31 || op == 0x33) return Reduction(Kind::kVFpReduceOrdered);
  if (op <= 0x07) return op % 2 ? Reduction(Kind::kVFpReduce) : Shape{Kind::kVAdd};
  if (op == 0x0f) return {Kind::kVSlideDown};
  if (op == 0x10)
    return form == 1 ? Shape{Kind::kVToScalar, kNone, kOne}
                     : Shape{Kind::kVScalarMove, kOne, kNone};
  if (op == 0x12 && vs1 >= 0x10) return {Kind::kVNarrow, kGroup, kDouble};
  if (op == 0x12 && vs1 >= 0x08) return {Kind::kVNarrow, kDouble};
  if ((op == 0x13 && vs1 == 0) || (op == 0x20 && form == 1)) return {Kind::kVFpDiv};
  if (op == 0x20 || op == 0x21) return {Kind::kVDiv};
  if (op < 0x20) return {Kind::kVLogic, op >= 0x18 ? kOne : kGroup};
  if (op < 0x30) return {Kind::kVAdd};
  return op == 0x34 || op == 0x36 ? Shape{Kind::kVWidenSlow, kDouble, kDouble}
                                  : Shape{Kind::kVWiden, kDouble};
}

inline Instruction DecodeVectorSet(uint32_t w) {
  const Register rd = X(Bits(w, 11, 7)), rs1 = X(Bits(w, 19, 15));
  Instruction out{Kind::kVset, rd, {rs1}};
  out.vtype = Bits(w, 27, 20);
  if (Bits(w, 31, 30) == 3) {  // vsetivli
    out.sources[0] = 0;
  } else if (Bits(w, 31, 30) ==
             2) {  // vsetvl: a plugin cannot read its type, so take the dearest, e8 m8.
    out.sources[1] = X(Bits(w, 24, 20));
    out.vtype = 3;
  } else if (rd == 0 && rs1 == 0) {
    out.kind = Kind::kVsetKeepingLength;
  }
  return out;
}

inline Instruction DecodeVector(uint32_t w) {
  const uint32_t rd = Bits(w, 11, 7), rs1 = Bits(w, 19, 15), form = Bits(w, 14, 12),
                 op = Bits(w, 31, 26);
  if (form == 7) return DecodeVectorSet(w);
  const bool is_float = form == 1 || form == 5, is_mask_or_multiply = form == 2 || form == 6;
  const Shape shape = is_float              ? FloatShape(op, form, rs1)
                      : is_mask_or_multiply ? MaskOrMultiplyShape(op, form, rs1)
                                            : IntegerShape(op, form);
  Instruction out{shape.kind};
  out.masked = !Bits(w, 25, 25);
  out.vd = {shape.vd, X(rd)};
  const bool unary = (form == 1 || form == 2) && op >= 0x10 && op <= 0x14;
  const bool splat = op == 0x17 && !out.masked && !is_mask_or_multiply;
  if (form <= 2 && !unary) out.vs1 = {shape.vs1, X(rs1)};
  if (form >= 4) out.sources[0] = is_float ? F(rs1) : X(rs1);
  if (!splat) out.vs2 = {shape.vs2, X(Bits(w, 24, 20))};
  if (out.kind == Kind::kVWholeMove) out.fields = rs1 + 1;
  if (out.kind == Kind::kVToScalar) out.destination = is_float ? F(rd) : X(rd);
  return out;
}

}  // namespace internal

inline Instruction Decode(uint32_t w) {
  using internal::Bits;
  if (Bits(w, 1, 0) != 3) return internal::DecodeCompressed(w);
  const Register rd = X(Bits(w, 11, 7)), rs1 = X(Bits(w, 19, 15)), rs2 = X(Bits(w, 24, 20));
  const uint32_t opcode = Bits(w, 6, 0), funct3 = Bits(w, 14, 12), funct7 = Bits(w, 31, 25);
  const bool vector_width = funct3 == 0 || funct3 >= 5;
  switch (opcode) {
    case 0x03:
      return {Kind::kLoad, rd, {rs1}};
    case 0x23:
      return {Kind::kStore, 0, {rs1, rs2}};
    case 0x07:
      return vector_width ? internal::DecodeVectorMemory(w, false)
                          : Instruction{Kind::kFpLoad, F(rd), {rs1}};
    case 0x27:
      return vector_width ? internal::DecodeVectorMemory(w, true)
                          : Instruction{Kind::kStore, 0, {rs1, F(rs2)}};
    case 0x13:
    case 0x1b:  // cpop is the slow one.
      return {funct3 == 1 && funct7 == 0x30 && rs2 == 2 ? Kind::kAluSlow : Kind::kAlu, rd, {rs1}};
    case 0x17:
    case 0x37:
      return {Kind::kAlu, rd};
    case 0x33:
    case 0x3b:
      if (funct7 == 0x01) {
        return {funct3 >= 4      ? Kind::kDiv
                : opcode == 0x3b ? Kind::kMulWord
                                 : Kind::kMul,
                rd,
                {rs1, rs2}};
      }
      // shNadd and add.uw are the slow ones.
      return {funct7 == 0x10 || (funct7 == 0x04 && funct3 == 0) ? Kind::kAluSlow : Kind::kAlu,
              rd,
              {rs1, rs2}};
    case 0x0f:
      return {Kind::kAtomic};  // Fences.
    case 0x2f:
      return {Kind::kAtomic, rd, {rs1, rs2}};
    case 0x43:
    case 0x47:
    case 0x4b:
    case 0x4f:
      return {Kind::kFma, F(rd), {F(rs1), F(rs2), F(Bits(w, 31, 27))}, Bits(w, 25, 25) != 0};
    case 0x53:
      return internal::DecodeFp(w);
    case 0x57:
      return internal::DecodeVector(w);
    case 0x63:
      return {Kind::kBranch, 0, {rs1, rs2}};
    case 0x6f:
      return {Kind::kJump, rd};
    case 0x67:
      return {rs1 == X(1) ? Kind::kJump : Kind::kIndirectJump, rd, {rs1}};  // Returns predict.
    case 0x73:
      return {Kind::kAlu, rd, {funct3 < 4 ? rs1 : X(0)}};
    default:
      return {};
  }
}

}  // namespace x60
