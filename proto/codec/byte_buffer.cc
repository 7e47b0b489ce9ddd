// Serializes messages to gRPC's ByteBuffer, and parses them from it.
#include "proto/codec/byte_buffer.h"

#include <grpcpp/support/proto_buffer_reader.h>
#include <grpcpp/support/slice.h>

#include <utility>

#include "absl/strings/str_cat.h"

namespace sparsewire::wire {
namespace {

uint8_t* AllocateSlice(grpc::Slice& slice, size_t size) {
  slice = grpc::Slice(size);
  return const_cast<uint8_t*>(slice.begin());  // The slice has no other reference yet.
}

grpc::Slice SerializeToSlice(const google::protobuf::MessageLite& message) {
  grpc::Slice slice;
  message.SerializeWithCachedSizesToArray(AllocateSlice(slice, message.ByteSizeLong()));
  return slice;
}

grpc::Slice MoveToSlice(std::string bytes) {
  auto* owner = new std::string(std::move(bytes));
  return {owner->data(), owner->size(),
          [](void* pointer) { delete static_cast<std::string*>(pointer); }, owner};
}

}  // namespace

std::string GetMethodPath(absl::string_view method) {
  return absl::StrCat("/sparsewire.v1.Sparsewire/", method);
}

grpc::ByteBuffer ToBytes(const google::protobuf::MessageLite& message) {
  const grpc::Slice slice = SerializeToSlice(message);
  return {&slice, 1};
}

// A parser merges the second occurrence of `field` into the first.
grpc::ByteBuffer ToBytes(const google::protobuf::MessageLite& message, int field,
                         std::vector<std::string> runs) {
  if (runs.empty()) return ToBytes(message);
  size_t size = 0;
  for (const std::string& part : runs) size += part.size();
  const std::string inner_header = MakeFieldHeader(v1::Matrix::kCompressedFieldNumber, size);
  std::vector<grpc::Slice> slices = {
      SerializeToSlice(message),
      grpc::Slice(MakeFieldHeader(field, inner_header.size() + size) + inner_header)};
  for (std::string& part : runs) slices.push_back(MoveToSlice(std::move(part)));
  return {slices.data(), slices.size()};
}

grpc::ByteBuffer RunsToBytes(std::string runs, int field) {
  std::vector<std::string> parts;
  parts.push_back(std::move(runs));
  return ToBytes(v1::LaterRequest(), field, std::move(parts));  // Any empty message has no bytes.
}

grpc::ByteBuffer ToBytes(const ArraySpans& arrays, int field) {
  grpc::Slice slice;
  SerializeArrays(arrays, field, [&](size_t size) { return AllocateSlice(slice, size); });
  return {&slice, 1};
}

bool ParseMessage(grpc::ByteBuffer& bytes, google::protobuf::MessageLite& message) {
  grpc::ProtoBufferReader reader(&bytes);
  return reader.status().ok() && message.ParseFromZeroCopyStream(&reader);
}

bool AppendSerialized(grpc::ByteBuffer& bytes, int field, MatrixAssembler& assembler) {
  grpc::ProtoBufferReader reader(&bytes);
  return reader.status().ok() &&
         assembler.AppendSerialized(reader, static_cast<int>(bytes.Length()), field);
}

}  // namespace sparsewire::wire
