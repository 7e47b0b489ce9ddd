// The non-template part of field_codec.h: descriptor lookup, scalar fields and phase times.
#include "proto/codec/field_codec.h"

#include <array>
#include <cstddef>
#include <cstdio>
#include <cstdlib>

#include "sparsewire/v1/sparsewire.pb.h"

namespace sparsewire::wire {
namespace {

using PhaseDescriptors = std::array<const FieldDescriptor*, Names<Phase>::kNames.size()>;

// Returns the fields of Report.Phases, indexed by Phase.
const PhaseDescriptors& GetPhaseDescriptors() {
  static const PhaseDescriptors descriptors = [] {
    PhaseDescriptors list;
    for (size_t phase = 0; phase < list.size(); ++phase) {
      list[phase] =
          GetFieldDescriptor(*v1::Report::Phases::descriptor(), Names<Phase>::kNames[phase]);
    }
    return list;
  }();
  return descriptors;
}

}  // namespace

const FieldDescriptor* GetFieldDescriptor(const Descriptor& message, const char* name) {
  if (const FieldDescriptor* field = message.FindFieldByName(name)) return field;
  std::fprintf(stderr, "field \"%s\" is in a field list, but not in the message %s\n", name,
               message.full_name().c_str());
  std::abort();
}

void FieldEncoder::SetField(const FieldDescriptor* field, bool value) const {
  reflection_->SetBool(message_, field, value);
}

void FieldEncoder::SetField(const FieldDescriptor* field, int value) const {
  reflection_->SetInt32(message_, field, value);
}

void FieldEncoder::SetField(const FieldDescriptor* field, int64_t value) const {
  reflection_->SetInt64(message_, field, value);
}

void FieldEncoder::SetField(const FieldDescriptor* field, double value) const {
  reflection_->SetDouble(message_, field, value);
}

void FieldEncoder::SetField(const FieldDescriptor* field, const std::string& value) const {
  reflection_->SetString(message_, field, value);
}

void FieldEncoder::SetField(const FieldDescriptor* field, const PhaseSeconds& value) const {
  const FieldEncoder phases(*reflection_->MutableMessage(message_, field));
  for (size_t phase = 0; phase < value.size(); ++phase) {
    phases.SetField(GetPhaseDescriptors()[phase], value[phase]);
  }
}

bool FieldDecoder::IsAbsent(const FieldDescriptor* field) const {
  return field != nullptr && field->has_presence() && !reflection_->HasField(message_, field);
}

void FieldDecoder::ReadField(const FieldDescriptor* field, bool& value) const {
  value = reflection_->GetBool(message_, field);
}

void FieldDecoder::ReadField(const FieldDescriptor* field, int& value) const {
  value = reflection_->GetInt32(message_, field);
}

void FieldDecoder::ReadField(const FieldDescriptor* field, int64_t& value) const {
  value = reflection_->GetInt64(message_, field);
}

void FieldDecoder::ReadField(const FieldDescriptor* field, double& value) const {
  value = reflection_->GetDouble(message_, field);
}

void FieldDecoder::ReadField(const FieldDescriptor* field, std::string& value) const {
  if (reflection_->HasField(message_, field)) value = reflection_->GetString(message_, field);
}

void FieldDecoder::ReadField(const FieldDescriptor* field, PhaseSeconds& value) const {
  const FieldDecoder phases(reflection_->GetMessage(message_, field), unknown_enums_);
  for (size_t phase = 0; phase < value.size(); ++phase) {
    phases.ReadField(GetPhaseDescriptors()[phase], value[phase]);
  }
}

}  // namespace sparsewire::wire
