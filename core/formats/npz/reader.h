// Reads the zip archives that scipy.sparse.save_npz() writes, in the formats csr, csc, coo, bsr and
// dia.
#pragma once

#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "core/formats/byte_source.h"
#include "core/formats/read_context.h"
#include "sparsewire/buffer.h"
#include "sparsewire/csr_matrix.h"

namespace sparsewire::formats {

// The members may come in any order, so they are buffered until the archive ends.
class NpzReader {
 public:
  // `context` must outlive the reader.
  explicit NpzReader(const ReadContext& context) : context_(context) {}

  // Takes a member whose path ends in .npy. Its content is read only if save_npz() uses that name.
  absl::Status AddMember(const std::string& path, const ByteSource& source);

  bool has_members() const { return has_members_; }
  bool has_sparse_matrix() const { return files_.contains("format"); }

  absl::StatusOr<CsrMatrix> TakeMatrix() &&;

 private:
  const ReadContext& context_;
  bool has_members_ = false;
  std::map<std::string, Buffer<char>> files_;  // By array name, without ".npy".
};

}  // namespace sparsewire::formats
