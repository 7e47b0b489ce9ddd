// Converts between messages and gRPC's ByteBuffer. The client and the server use these functions
// instead of generated stubs, so that arrays are copied only once at each end.
#pragma once

#include <grpcpp/support/byte_buffer.h>

#include <string>
#include <vector>

#include "proto/codec/matrix_assembler.h"

namespace sparsewire::wire {

// Returns the HTTP/2 path of a method of the Sparsewire service.
std::string GetMethodPath(absl::string_view method);

grpc::ByteBuffer ToBytes(const google::protobuf::MessageLite& message);

// Serializes `message` as if the concatenation of `runs` were the `compressed` bytes of the Matrix
// in its field number `field`. The runs are not copied.
grpc::ByteBuffer ToBytes(const google::protobuf::MessageLite& message, int field,
                         std::vector<std::string> runs);

// Serializes a message that has only `runs`, in its Matrix field number `field`, without a copy.
grpc::ByteBuffer RunsToBytes(std::string runs, int field);

// See SerializeArrays().
grpc::ByteBuffer ToBytes(const ArraySpans& arrays, int field);

// Returns false if `bytes` is not a valid serialization of `message`.
bool ParseMessage(grpc::ByteBuffer& bytes, google::protobuf::MessageLite& message);

// See MatrixAssembler::AppendSerialized().
bool AppendSerialized(grpc::ByteBuffer& bytes, int field, MatrixAssembler& assembler);

}  // namespace sparsewire::wire
