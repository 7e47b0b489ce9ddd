# The C++ program of `./dev bench interfaces`.
find_package(nlohmann_json REQUIRED)
add_benchmark_program(interfaces "native.cc;bound_operation.cc;../wire/plain_grpc.cc"
  sparsewire_client sparsewire_formats sparsewire_grpc sparsewire_server_process
  nlohmann_json::nlohmann_json)
