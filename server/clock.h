// The monotonic clock and time types that all of the server's timeouts use.
#pragma once

#include <chrono>

namespace sparsewire::server {

using Seconds = std::chrono::duration<double>;
using Clock = std::chrono::steady_clock;
using TimePoint = std::chrono::time_point<Clock, Seconds>;

}  // namespace sparsewire::server
