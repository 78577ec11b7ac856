// The .net text that is being written.
#pragma once

#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "compiler/paddle/expression.h"

namespace netc::paddle {

class Script {
 public:
  /// A name like `hint` that hides no other variable and nothing built in.
  std::string new_variable(std::string_view hint);

  /// The lines that follow come from there.
  void set_place(std::string place) { place_ = std::move(place); }
  void line(const std::string& text);
  void statement(const std::string& start, const Expression& value);

  /// A function's own variables are those made between these two.
  void open_scope() { scopes_.emplace_back(); }
  void close_scope() { scopes_.pop_back(); }
  void indent() { indentation_ += "  "; }
  void outdent() { indentation_.resize(indentation_.size() - 2); }

  const std::string& text() const { return text_; }
  /// Lines count from 1. Empty if there is no such line.
  std::string place_of(int line) const;

 private:
  bool is_free(const std::string& name) const;

  std::string text_;
  std::string indentation_;
  std::string place_;
  std::vector<std::string> places_;
  std::vector<std::unordered_set<std::string>> scopes_{1};
  std::unordered_map<std::string, int> last_suffixes_;
};

}  // namespace netc::paddle
