// The kernel of each op. Row-wise ops have none of their own: they compile to a row program.
#pragma once

#include "backends/cpu/kernel.h"

namespace netc::backends::cpu {

Kernel make_row_program(const ir::Task& task, Preparation& prepare);

/// A task of one node.
struct Site {
  const ir::Task& task;  // NOLINT(*-avoid-const-or-ref-data-members)
  Preparation& prepare;  // NOLINT(*-avoid-const-or-ref-data-members)

  const ir::Node& node() const { return *task.nodes.front(); }
  size_t operand_count() const { return node().operands.size(); }
  const ir::Value* operand(size_t index) const { return node().operands.at(index); }
  Port input(size_t index) const { return prepare.read(operand(index)); }
  Port output() const { return prepare.port(node().result()); }
};

// matmul.cpp
Kernel make_kernel(const ir::Matmul& op, const Site& site);
Kernel make_kernel(const ir::Premultiply& op, const Site& site);
Kernel make_kernel(const ir::ProjectedSum& op, const Site& site);

// rearrange.cpp
Kernel make_kernel(const ir::Transpose& op, const Site& site);
Kernel make_kernel(const ir::Broadcast& op, const Site& site);

// convolution.cpp
Kernel make_kernel(const ir::Conv& op, const Site& site);

// image.cpp
Kernel make_kernel(const ir::Pool& op, const Site& site);
Kernel make_kernel(const ir::BatchNorm& op, const Site& site);

// indices.cpp
Kernel make_kernel(const ir::RepeatId& op, const Site& site);
Kernel make_kernel(const ir::Owners& op, const Site& site);
Kernel make_kernel(const ir::Ends& op, const Site& site);
Kernel make_kernel(const ir::Neighbours& op, const Site& site);
Kernel make_kernel(const ir::Windows& op, const Site& site);
Kernel make_kernel(const ir::SampleRows& op, const Site& site);

// segments.cpp
Kernel make_kernel(const ir::SegmentReduce& op, const Site& site);
Kernel make_kernel(const ir::SegmentSoftmax& op, const Site& site);
Kernel make_kernel(const ir::WeightedSum& op, const Site& site);

// scan.cpp and search.cpp
Kernel make_kernel(const ir::Scan& op, const Site& site);
Kernel make_search(const ir::Search& search, const Site& site);

}  // namespace netc::backends::cpu
