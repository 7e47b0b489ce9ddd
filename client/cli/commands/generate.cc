// The command `generate`: writes a synthetic matrix, with one subcommand for each generator.
#include "sparsewire/generate.h"

#include <concepts>
#include <memory>
#include <string>

#include "client/cli/command.h"
#include "client/cli/flags/files.h"
#include "core/base/status.h"

namespace sparsewire::cli {
namespace {

void AddStructureFlags(const Flags& flags, Stencil& stencil) {
  flags.AddNumber("--side", stencil.side, "The number of grid points along each axis");
  flags.AddNumber("--dimensions", stencil.dimensions, "The number of axes: 2 or 3");
  flags.AddSwitch("--corners", stencil.corners, "Use 9 or 27 points instead of 5 or 7");
}

void AddStructureFlags(const Flags& flags, Rmat& rmat) {
  flags.AddNumber("--scale", rmat.scale, "The graph has 2^N vertices; N is at most 24");
  flags.AddNumber("--edge-factor", rmat.edge_factor, "The number of edges drawn per vertex");
  flags.AddNumber("--first-row", rmat.first_row, "The 0-based first row of the slice to write");
  flags.AddNumber("--rows", rmat.rows, "The number of rows in the slice; by default, the rest");
}

void AddStructureFlags(const Flags& flags, Uniform& uniform) {
  flags.AddNumber("--per-row", uniform.per_row, "The number of entries in each row");
}

void AddStructureFlags(const Flags& flags, Blocks& blocks) {
  flags.AddNumber("--block-size", blocks.block_size, "The rows and columns of each block");
  flags.AddNumber("--blocks-per-row", blocks.blocks_per_row, "The blocks in each block row");
}

void AddStructureFlags(const Flags& flags, TopKAttention& attention) {
  flags.AddNumber("--top-k", attention.k, "The number of keys for each query");
}

void AddStructureFlags(const Flags& flags, DenseColumns& dense) {
  flags.AddNumber("--per-row", dense.per_row, "The number of random entries in each row");
  flags.AddNumber("--dense-columns", dense.dense_columns, "The number of dense columns");
}

// The subcommand that writes Generate(Parameters).
template <typename Parameters>
class GeneratorCommand : public Command {
 public:
  explicit GeneratorCommand(const Flags& flags) : files_(flags) {
    flags.AddEnum("--dtype", options_.type, "The value type");
    flags.AddString("-o,--output", output_path_, "FILE", "The output file; - is standard output");
    if constexpr (!std::same_as<Parameters, Stencil>) {  // A stencil has no random values.
      flags.AddNumber("--seed", options_.seed, "The random seed");
    }
    const Flags group = flags.WithGroup("Structure");
    if constexpr (requires(Parameters parameters) { parameters.cols; }) {
      group.AddNumber("--rows", parameters_.rows, "The number of rows");
      group.AddNumber("--cols", parameters_.cols, "The number of columns");
    }
    AddStructureFlags(group, parameters_);
  }

  absl::Status Run() override {
    RETURN_IF_ERROR(CheckMatrixOutputPath(output_path_));
    ASSIGN_OR_RETURN(const CsrMatrix matrix, Generate(parameters_, options_));
    return files_.WriteMatrix(matrix.view(), output_path_);
  }

 private:
  MatrixFiles files_;
  Parameters parameters_;
  GeneratorOptions options_;
  std::string output_path_ = "-";
};

class GenerateCommand : public Command {
 public:
  explicit GenerateCommand(const Flags& flags) {
    AddGenerator<Stencil>(flags, "stencil", "The Laplacian of a grid");
    AddGenerator<Rmat>(flags, "rmat", "A power-law graph");
    AddGenerator<Uniform>(flags, "uniform", "Rows of equal length, at random columns");
    AddGenerator<Blocks>(flags, "block", "Dense blocks at random positions");
    AddGenerator<TopKAttention>(flags, "attention", "The pattern of top-k attention");
    AddGenerator<DenseColumns>(flags, "dense-columns", "Sparse, with a few dense columns");
  }

  absl::Status Run() override { return generator_->Run(); }

 private:
  template <typename Parameters>
  void AddGenerator(const Flags& flags, const char* name, const char* summary) {
    flags.AddSubcommand(name, summary, [this](const Flags& subcommand) {
      generator_ = std::make_unique<GeneratorCommand<Parameters>>(subcommand);
    });
  }

  std::unique_ptr<Command> generator_;
};

const CommandRegistration<GenerateCommand> kGenerate("generate", "Write a synthetic matrix");

}  // namespace
}  // namespace sparsewire::cli
