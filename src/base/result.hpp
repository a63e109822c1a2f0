#pragma once

#include <fmt/core.h>

#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <variant>

#include "base/error.hpp"

namespace sprof {

// Why something could not be done, in words for the user: the cause, and what would help.
class Failure {
 public:
  explicit Failure(std::string reason) : reason_(std::move(reason)) {}
  template <typename First, typename... Rest>
  Failure(fmt::format_string<First, Rest...> format, First&& first, Rest&&... rest)
      : reason_(fmt::format(format, std::forward<First>(first), std::forward<Rest>(rest)...)) {}

  // A target may end at any moment, so callers often pass over this failure in silence.
  static Failure process_ended() {
    Failure failure("the process has ended");
    failure.is_process_ended_ = true;
    return failure;
  }

  const std::string& reason() const { return reason_; }
  bool is_process_ended() const { return is_process_ended_; }

  // The same failure, reading "CONTEXT: REASON".
  Failure with_context(const std::string& context) const {
    Failure failure = *this;
    failure.reason_ = context + ": " + reason_;
    return failure;
  }

 private:
  std::string reason_;
  bool is_process_ended_ = false;
};

// A value, or the expected failure that prevented it, like C++23's std::expected. It is true on
// success. Result<> has no value, and `return {};` is its success.
template <typename Value = void>
class [[nodiscard]] Result {
 public:
  template <typename From = Value,
            typename = std::enable_if_t<std::is_convertible_v<From, Value> &&
                                        !std::is_same_v<std::remove_cvref_t<From>, Result>>>
  Result(From&& value) : state_(std::in_place_index<0>, std::forward<From>(value)) {}
  Result(Failure failure) : state_(std::in_place_index<1>, std::move(failure)) {}

  explicit operator bool() const { return state_.index() == 0; }

  Value& operator*() & { return std::get<0>(state_); }
  const Value& operator*() const& { return std::get<0>(state_); }
  Value operator*() && { return std::get<0>(std::move(state_)); }
  Value* operator->() { return &**this; }
  const Value* operator->() const { return &**this; }
  Value value_or(Value fallback) const { return *this ? **this : std::move(fallback); }

  const Failure& failure() const { return std::get<1>(state_); }
  const std::string& reason() const { return failure().reason(); }

  // For where the failure ends the command.
  Value or_throw() && {
    if (!*this) throw Error("{}", reason());
    return std::get<0>(std::move(state_));
  }

 private:
  std::variant<Value, Failure> state_;
};

template <>
class [[nodiscard]] Result<void> {
 public:
  Result() = default;
  Result(Failure failure) : failure_(std::move(failure)) {}

  explicit operator bool() const { return !failure_; }

  const Failure& failure() const { return failure_.value(); }
  const std::string& reason() const { return failure().reason(); }

  void or_throw() const {
    if (failure_) throw Error("{}", reason());
  }

 private:
  std::optional<Failure> failure_;
};

}  // namespace sprof
