// Converts the library's structs to the JSON objects that commands print. Keys keep their insertion
// order. A key that ends in _seconds or _bytes gives the unit of its value, or of all the values of
// a nested object.
#pragma once

#include <string>

#include "sparsewire/bench.h"
#include "sparsewire/engine.h"

namespace sparsewire::cli {

Json ToJson(const Shape& shape);

// `shape` is that of a stored matrix, or of a plan's result.
Json ToJson(const RemoteObject& object, const Shape& shape);

// These have one key for each entry of the struct's field list.
Json ToJson(const Report& report);
Json ToJson(const SpMMReport& report);

// Returns the options whose values differ from their defaults.
Json GetNonDefaultOptionsJson(const SpGEMMOptions& options);

// Omits empty strings. Omits the limits and the memory usage unless `is_server` is true.
Json ToJson(const ServerInfo& info, bool is_server);

// These return the address of the server in use, and the bytes sent and received so far. For a
// local engine they return an empty object.
Json GetServerJson(const Engine& engine);
Json GetTrafficJson(const Engine& engine);

// Formats `value` on one line. A non-finite number becomes the string "inf", "-inf" or "nan".
std::string FormatJson(Json value);

}  // namespace sparsewire::cli
