// Converts core's options and reports to protobuf messages and back, by their field lists.
// Decoding options returns INVALID_ARGUMENT for an enum number that this version does not define.
// Decoding a report ignores such a number, so that clients work with newer servers.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "sparsewire/array_operations.h"
#include "sparsewire/machine.h"
#include "sparsewire/options.h"
#include "sparsewire/report.h"
#include "sparsewire/spmm.h"
#include "sparsewire/v1/sparsewire.pb.h"

namespace sparsewire::wire {

v1::ValueType Encode(ValueType type);
absl::StatusOr<ValueType> Decode(v1::ValueType type);

void Encode(const SpGEMMOptions& options, v1::SpGEMMOptions& message);
absl::StatusOr<SpGEMMOptions> Decode(const v1::SpGEMMOptions& message);

void Encode(const SpMMLayoutOptions& options, v1::SpMMLayoutOptions& message);
absl::StatusOr<SpMMLayoutOptions> Decode(const v1::SpMMLayoutOptions& message);

void Encode(const SpMMRunOptions& options, v1::SpMMRunOptions& message);
absl::StatusOr<SpMMRunOptions> Decode(const v1::SpMMRunOptions& message);

v1::ArrayOperation Encode(ArrayOperation operation);
absl::StatusOr<ArrayOperation> Decode(v1::ArrayOperation operation);

void Encode(const ArrayOptions& options, v1::ArrayOptions& message);
absl::StatusOr<ArrayOptions> Decode(const v1::ArrayOptions& message);

void Encode(const Scalar& scalar, v1::Scalar& message);
Scalar Decode(const v1::Scalar& message);

void Encode(const Report& report, v1::Report& message);
absl::StatusOr<Report> Decode(const v1::Report& message);

// The fields that SpMMReport adds to Report are in the submessage `spmm`.
void Encode(const SpMMReport& report, v1::Report& message);
absl::StatusOr<SpMMReport> DecodeSpMMReport(const v1::Report& message);

using KernelMessages = google::protobuf::RepeatedPtrField<v1::ServerInfo::Kernel>;
void Encode(const std::vector<KernelInfo>& kernels, KernelMessages& messages);
void Encode(const MachineInfo& machine, v1::ServerInfo& message);

}  // namespace sparsewire::wire
