#pragma once

#include <optional>

namespace sprof {

// A value that is made on first use.
template <typename Value>
class Lazy {
 public:
  template <typename Maker>
  Value& get(Maker make) {
    if (!value_) value_.emplace(make());
    return *value_;
  }

  bool is_made() const { return value_.has_value(); }

 private:
  std::optional<Value> value_;
};

}  // namespace sprof
