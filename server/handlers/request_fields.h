// Rejects the fields of a request's first message that its RPC would otherwise ignore.
#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "sparsewire/csr_matrix.h"
#include "sparsewire/v1/sparsewire.pb.h"

namespace sparsewire::server {

// The RPCs that take an SpGEMMRequest. kMultiply is SpGEMM and SpGEMMStream.
enum class SpGEMMMethod : uint8_t { kMultiply, kEstimate, kAnalyze };

// These return INVALID_ARGUMENT with the name of the field.
absl::Status CheckRequestFields(const v1::SpGEMMRequest& request, SpGEMMMethod method);
absl::Status CheckRequestFields(const v1::SpMMRequest& request);
absl::Status CheckRequestFields(const v1::ArrayRequest& request);
absl::Status CheckRequestFields(const v1::TimeSpMMRequest& request);
absl::Status CheckRequestFields(const v1::StoreRequest& request);

// For Fetch and Describe, which take only the handle.
absl::Status CheckRequestFields(const v1::HandleRequest& request);

// A matrix message that refers to another matrix may repeat that matrix's shape, as the replies of
// Store and Describe do. Returns INVALID_ARGUMENT if it contradicts `actual`.
absl::Status CheckReferencedShape(const v1::Matrix& message, const Shape& actual, const char* name);

}  // namespace sparsewire::server
