#include "ir/ops/rules.h"
#include "netc/error.h"

namespace netc::ir {

Type rule(const Premultiply& /*op*/, const Operands& in) {
  const Type& table = in.sequence(0);
  return infer(Matmul{}, {table, in.any(1)});
}

Type rule(const ProjectedSum& /*op*/, const Operands& in) {
  const Type product = infer(Matmul{}, {rule(WeightedSum{}, in), in.any(3)});
  in.require(in.floats(4).shape == product.shape, "the table's product with the weight");
  return product;
}

Type rule(const Scan& /*op*/, const Operands& /*in*/) {
  throw InternalError("the types of a scan come from its body");
}

}  // namespace netc::ir
