#include "ir/ops/rules.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "ir/messages.h"

namespace netc::ir {

void Operands::require(bool condition, std::string_view wanted) const {
  if (!condition) {
    fail("{} needs {}, but got {}", op_, wanted,
         join(types_ | std::views::transform([](const Type& type) { return to_string(type); })));
  }
}

const Type& Operands::any(size_t index) const {
  require(index < count(), "more operands");
  return types_[index];
}

const Type& Operands::floats(size_t index) const {
  require(any(index).element == Element::f32, "floats");
  return any(index);
}

const Type& Operands::ids(size_t index) const {
  require(any(index).element == Element::i32 && any(index).shape.empty(), "ids");
  return any(index);
}

const Type& Operands::sparse(size_t index) const {
  require(is_sparse(any(index).element), "sparse rows");
  return any(index);
}

const Type& Operands::sequence(size_t index) const {
  require(any(index).depth() > 0, "a sequence");
  return any(index);
}

const Type& Operands::grouped(size_t index, Level level) const {
  require(level != Level::shared && level < sequence(index).level, "a deeper sequence");
  return any(index);
}

void Operands::weight(size_t index, const Shape& shape) const {
  if (any(index) != Type{.shape = shape, .level = Level::shared}) {
    require(false, "a weight of shape " + to_string(shape));
  }
}

Level Operands::level() const {
  const Level highest = std::ranges::max(types_, {}, &Type::level).level;
  for (const Type& type : types_) {
    require(type.level == highest || type.level == Level::shared, "operands of one level");
  }
  return highest;
}

Level Operands::deeper(size_t index) const {
  const Level level = any(index).level;
  require(level == Level::sample || level == Level::sequence,
          "rows or a plain sequence, since each row becomes a sequence");
  return level == Level::sample ? Level::sequence : Level::nested;
}

Type with_shape(Type type, Shape shape) {
  element_count(shape);
  type.shape = std::move(shape);
  return type;
}

Type with_level(Type type, Level level) {
  type.level = level;
  return type;
}

}  // namespace netc::ir
