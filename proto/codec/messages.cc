// Instantiates the field codec for each of core's options and report structs.
#include "proto/codec/messages.h"

#include "core/base/status.h"
#include "proto/codec/field_codec.h"
#include "sparsewire/array_fields.h"

namespace sparsewire::wire {

v1::ValueType Encode(ValueType type) { return static_cast<v1::ValueType>(EncodeEnum(type)); }

absl::StatusOr<ValueType> Decode(v1::ValueType type) { return DecodeEnum<ValueType>(type); }

void Encode(const SpGEMMOptions& options, v1::SpGEMMOptions& message) {
  FieldEncoder(message).EncodeFields(options);
}

absl::StatusOr<SpGEMMOptions> Decode(const v1::SpGEMMOptions& message) {
  return DecodeStruct<SpGEMMOptions>(message, UnknownEnums::kReject);
}

void Encode(const SpMMLayoutOptions& options, v1::SpMMLayoutOptions& message) {
  FieldEncoder(message).EncodeFields(options);
}

absl::StatusOr<SpMMLayoutOptions> Decode(const v1::SpMMLayoutOptions& message) {
  return DecodeStruct<SpMMLayoutOptions>(message, UnknownEnums::kReject);
}

void Encode(const SpMMRunOptions& options, v1::SpMMRunOptions& message) {
  FieldEncoder(message).EncodeFields(options);
}

absl::StatusOr<SpMMRunOptions> Decode(const v1::SpMMRunOptions& message) {
  return DecodeStruct<SpMMRunOptions>(message, UnknownEnums::kReject);
}

static_assert(v1::ArrayOperation_ARRAYSIZE == Names<ArrayOperation>::kNames.size());

v1::ArrayOperation Encode(ArrayOperation operation) {
  return static_cast<v1::ArrayOperation>(EncodeEnum(operation));
}

absl::StatusOr<ArrayOperation> Decode(v1::ArrayOperation operation) {
  return DecodeEnum<ArrayOperation>(operation);
}

void Encode(const ArrayOptions& options, v1::ArrayOptions& message) {
  FieldEncoder(message).EncodeFields(options);
}

absl::StatusOr<ArrayOptions> Decode(const v1::ArrayOptions& message) {
  return DecodeStruct<ArrayOptions>(message, UnknownEnums::kReject);
}

void Encode(const Scalar& scalar, v1::Scalar& message) {
  if (const auto* integer = std::get_if<int64_t>(&scalar)) return message.set_integer(*integer);
  if (const auto* real = std::get_if<double>(&scalar)) return message.set_real(*real);
  const auto& complex = std::get<std::complex<double>>(scalar);
  message.set_real(complex.real());
  message.set_imag(complex.imag());
}

Scalar Decode(const v1::Scalar& message) {
  const double real =
      message.has_integer() ? static_cast<double>(message.integer()) : message.real();
  if (message.has_imag()) return std::complex(real, message.imag());
  return message.has_integer() ? Scalar(message.integer()) : Scalar(real);
}

void Encode(const Report& report, v1::Report& message) {
  FieldEncoder(message).EncodeFields(report);
}

absl::StatusOr<Report> Decode(const v1::Report& message) {
  return DecodeStruct<Report>(message, UnknownEnums::kIgnore);
}

void Encode(const SpMMReport& report, v1::Report& message) {
  FieldEncoder(message).EncodeFields<Report>(report);
  FieldEncoder(*message.mutable_spmm()).EncodeFields(report);
}

absl::StatusOr<SpMMReport> DecodeSpMMReport(const v1::Report& message) {
  SpMMReport report;
  RETURN_IF_ERROR(FieldDecoder(message, UnknownEnums::kIgnore).DecodeFields<Report>(report));
  RETURN_IF_ERROR(FieldDecoder(message.spmm(), UnknownEnums::kIgnore).DecodeFields(report));
  return report;
}

void Encode(const std::vector<KernelInfo>& kernels, KernelMessages& messages) {
  for (const KernelInfo& kernel : kernels) FieldEncoder(*messages.Add()).EncodeFields(kernel);
}

void Encode(const MachineInfo& machine, v1::ServerInfo& message) {
  FieldEncoder(message).EncodeFields(machine);
}

}  // namespace sparsewire::wire
