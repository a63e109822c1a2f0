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

 private:
  std::optional<Value> value_;
};

}  // namespace sprof
