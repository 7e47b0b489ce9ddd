// Converts any struct that has a field list to a protobuf message and back, through protobuf
// reflection. messages.h wraps these templates for core's structs, so that they compile once.
#pragma once

#include <google/protobuf/descriptor.h>
#include <google/protobuf/message.h>

#include <cstdint>
#include <iterator>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include "absl/status/statusor.h"
#include "core/base/status.h"
#include "sparsewire/fields.h"

namespace sparsewire::wire {

// What decoding does with an enum number that this version does not define.
enum class UnknownEnums : uint8_t {
  kReject,  // For options: the server cannot obey the request.
  kIgnore,  // For replies of a newer server: a Backend becomes kAuto, and others keep the default.
};

// The .proto numbers enumerators in C++ order. ValueType starts at 1, because 0 is UNSPECIFIED.
template <typename Enum>
inline constexpr int kFirstEnumNumber = std::is_same_v<Enum, ValueType> ? 1 : 0;

template <typename Enum>
int EncodeEnum(Enum value) {
  return kFirstEnumNumber<Enum> + static_cast<int>(value);
}

template <typename Enum>
absl::StatusOr<Enum> DecodeEnum(int number) {
  const int64_t index = int64_t{number} - kFirstEnumNumber<Enum>;
  if (index >= 0 && index < std::ssize(Names<Enum>::kNames)) return static_cast<Enum>(index);
  return InvalidArgument("no ", Names<Enum>::kTypeName, " has the number ", number);
}

using Descriptor = google::protobuf::Descriptor;
using FieldDescriptor = google::protobuf::FieldDescriptor;

// Aborts if `message` has no field `name`, which means that a field list and the .proto disagree.
const FieldDescriptor* GetFieldDescriptor(const Descriptor& message, const char* name);

// Returns the descriptor of each field in the list of `Struct`, or null for a flattened field.
// Each struct has one message type, so the names are looked up only on the first call.
template <typename Struct>
const FieldDescriptor* const* GetFieldDescriptors(const google::protobuf::Message& message) {
  // Never destroyed: other threads may still encode while the process exits.
  static const auto* const descriptors = [&] {
    auto* list = new std::vector<const FieldDescriptor*>;
    ForEachOwnField<Struct>([&](const auto& field) {
      list->push_back(field.aliases.flatten
                          ? nullptr
                          : GetFieldDescriptor(*message.GetDescriptor(), field.proto_name()));
    });
    return list;
  }();
  return descriptors->data();
}

// Sets the fields of a message from a struct.
class FieldEncoder {
 public:
  explicit FieldEncoder(google::protobuf::Message& message)
      : message_(&message), reflection_(message.GetReflection()) {}

  // Encodes the fields in the list of `Struct`, without the inherited fields.
  template <HasFields Struct>
  void EncodeFields(const Struct& object) const {
    const FieldDescriptor* const* descriptor = GetFieldDescriptors<Struct>(*message_);
    ForEachOwnField<Struct>(
        [&](const auto& field) { this->SetField(*descriptor++, field.GetValue(object)); });
  }

 private:
  void SetField(const FieldDescriptor* field, bool value) const;
  void SetField(const FieldDescriptor* field, int value) const;
  void SetField(const FieldDescriptor* field, int64_t value) const;
  void SetField(const FieldDescriptor* field, double value) const;
  void SetField(const FieldDescriptor* field, const std::string& value) const;
  void SetField(const FieldDescriptor* field, const PhaseSeconds& value) const;

  template <typename Enum>
    requires std::is_enum_v<Enum>
  void SetField(const FieldDescriptor* field, Enum value) const {
    reflection_->SetEnumValue(message_, field, EncodeEnum(value));
  }

  template <HasFields Struct>
  void SetField(const FieldDescriptor* field, const Struct& value) const {
    FieldEncoder(field ? *reflection_->MutableMessage(message_, field) : *message_)
        .EncodeFields(value);
  }

  template <typename T>
  void SetField(const FieldDescriptor* field, const std::optional<T>& value) const {
    if (value) SetField(field, *value);
  }

  template <HasFields Struct>
  void SetField(const FieldDescriptor* field, const std::vector<Struct>& values) const {
    for (const Struct& value : values) {
      FieldEncoder(*reflection_->AddMessage(message_, field)).EncodeFields(value);
    }
  }

  google::protobuf::Message* message_;
  const google::protobuf::Reflection* reflection_;
};

// Sets the data members of a struct from a message. A member keeps its default if the message has
// an empty string for it, or omits a field that tracks presence (`optional` or a submessage).
class FieldDecoder {
 public:
  FieldDecoder(const google::protobuf::Message& message, UnknownEnums unknown_enums)
      : message_(message), reflection_(message.GetReflection()), unknown_enums_(unknown_enums) {}

  // Decodes the fields in the list of `Struct`, without the inherited fields.
  template <HasFields Struct>
  absl::Status DecodeFields(Struct& object) {
    const FieldDescriptor* const* descriptor = GetFieldDescriptors<Struct>(message_);
    ForEachOwnField<Struct>([&]<typename Member>(const Field<Member>& field) {
      if constexpr (!Field<Member>::kIsDerived) {
        if (!IsAbsent(*descriptor)) this->ReadField(*descriptor, field.GetValue(object));
      }
      ++descriptor;
    });
    return status_;
  }

 private:
  bool IsAbsent(const FieldDescriptor* field) const;

  void ReadField(const FieldDescriptor* field, bool& value) const;
  void ReadField(const FieldDescriptor* field, int& value) const;
  void ReadField(const FieldDescriptor* field, int64_t& value) const;
  void ReadField(const FieldDescriptor* field, double& value) const;
  void ReadField(const FieldDescriptor* field, std::string& value) const;
  void ReadField(const FieldDescriptor* field, PhaseSeconds& value) const;

  template <typename Enum>
    requires std::is_enum_v<Enum>
  void ReadField(const FieldDescriptor* field, Enum& value) {
    const absl::StatusOr<Enum> decoded =
        DecodeEnum<Enum>(reflection_->GetEnumValue(message_, field));
    if (decoded.ok()) {
      value = *decoded;
    } else if (unknown_enums_ == UnknownEnums::kReject) {
      status_.Update(decoded.status());
    } else if constexpr (std::is_same_v<Enum, Backend>) {
      value = Backend::kAuto;  // The default, kScalar, would name a kernel that did not run.
    }
  }

  template <HasFields Struct>
  void ReadField(const FieldDescriptor* field, Struct& value) {
    ReadSubmessage(field ? reflection_->GetMessage(message_, field) : message_, value);
  }

  template <typename T>
  void ReadField(const FieldDescriptor* field, std::optional<T>& value) {
    ReadField(field, value.emplace());
  }

  template <HasFields Struct>
  void ReadField(const FieldDescriptor* field, std::vector<Struct>& values) {
    values.resize(reflection_->FieldSize(message_, field));
    for (int index = 0; Struct& value : values) {
      ReadSubmessage(reflection_->GetRepeatedMessage(message_, field, index++), value);
    }
  }

  template <HasFields Struct>
  void ReadSubmessage(const google::protobuf::Message& submessage, Struct& value) {
    status_.Update(FieldDecoder(submessage, unknown_enums_).DecodeFields(value));
  }

  const google::protobuf::Message& message_;
  const google::protobuf::Reflection* reflection_;
  UnknownEnums unknown_enums_;
  absl::Status status_;  // The first error.
};

template <HasFields Struct>
absl::StatusOr<Struct> DecodeStruct(const google::protobuf::Message& message,
                                    UnknownEnums unknown_enums) {
  Struct object;
  RETURN_IF_ERROR(FieldDecoder(message, unknown_enums).DecodeFields(object));
  return object;
}

}  // namespace sparsewire::wire
