#include "compiler/paddle/layer_type.h"

#include <map>
#include <string>

#include "compiler/paddle/graph.h"
#include "ir/messages.h"
#include "netc/type.h"

namespace netc::paddle {
namespace {

using Table = std::map<std::string_view, const LayerType*>;

Table make_table() {
  Table table;
  for (const LayerTypes family :
       {convolution_types(), cost_types(), detection_types(), image_types(), mixed_types(),
        recurrent_types(), row_types(), sequence_types()}) {
    for (const LayerType& type : family) {
      table.emplace(type.name, &type);
    }
  }
  for (const auto& [spelling, name] : {std::pair{"cudnn_conv", "exconv"},
                                       {"cudnn_convt", "exconvt"},
                                       {"cudnn_batch_norm", "batch_norm"},
                                       {"mkl_packed_recurrent", "recurrent"},
                                       {"mkldnn_addto", "addto"},
                                       {"mkldnn_batch_norm", "batch_norm"},
                                       {"mkldnn_concat", "concat"},
                                       {"mkldnn_conv", "exconv"},
                                       {"mkldnn_fc", "fc"},
                                       {"mkldnn_lrn", "norm"},
                                       {"mkldnn_pool", "pool"},
                                       {"huber", "huber_classification"}}) {
    table.emplace(spelling, table.at(name));
  }
  return table;
}

}  // namespace

const LayerType& layer_type(std::string_view name) {
  static const Table table = make_table();
  if (const auto found = table.find(name); found != table.end()) {
    return *found->second;
  }
  if (name == "mdlstmemory") {
    ir::fail("netc has no multi-dimensional LSTM");
  }
  std::vector<std::string> names;
  for (const auto& [known, type] : table) {
    names.emplace_back(known);
  }
  ir::fail("Paddle has no layer type '{}'{}", name, ir::suggestion(name, names));
}

void demand_images(const Node& /*node*/, Demands& demands) {
  for (Demand& input : demands.inputs) {
    input.usual_depths = row;
  }
}

void demand_sequences(const Node& /*node*/, Demands& demands) {
  for (Demand& input : demands.inputs) {
    input.depths = sequence | nested;
  }
}

// A size of 1 is no bound: it is the width of the row.
Demand demand_position(const Node& input) {
  return {.elements = ids,
          .range = input.size() == 1 ? max_elements : 0,
          .depths = row | sequence,
          .usual_depths = row,
          .relation = Relation::unrelated};
}

}  // namespace netc::paddle
