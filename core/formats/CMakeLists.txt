# The library that reads and writes matrix files.
pkg_check_modules(archive REQUIRED IMPORTED_TARGET GLOBAL libarchive zlib)

add_library(sparsewire_formats STATIC
  gzip_decoder.cc
  input_file.cc
  matrix_market/entries.cc
  matrix_market/header.cc
  matrix_market/numbers.cc
  matrix_market/reader.cc
  matrix_market/text.cc
  matrix_market/writer.cc
  messages.cc
  npz/npy_array.cc
  npz/reader.cc
  npz/writer.cc
  output_file.cc
  read_file.cc
  triplets.cc
  write_file.cc
)
target_link_libraries(sparsewire_formats PUBLIC sparsewire_matrix PRIVATE PkgConfig::archive)
