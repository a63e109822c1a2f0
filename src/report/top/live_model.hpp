#pragma once

#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "profile/call_graph.hpp"
#include "profile/ranking.hpp"
#include "report/text/text_style.hpp"

namespace sprof {

// What `sprof top` shows and how keys change it, apart from any terminal.
class LiveModel {
 public:
  enum class Key {
    Up,
    Down,
    PageUp,
    PageDown,
    Open,
    Back,
    SortBySelf,
    SortByTotal,
    SortByName,
    SwitchSpan,
    Freeze,
    Reset,
  };

  struct Screen {
    std::vector<std::string> heading;
    std::string titles;
    std::vector<std::string> rows;  // Those that fit.
    std::vector<Tone> tones;
    size_t selected = 0;  // An index into `rows`.
    std::string help;
  };

  LiveModel() { rebuild(); }

  void add(Profile interval);
  void press(Key key);
  Screen screen(const TextStyle& style, size_t height);

 private:
  // Ids change with every update, so functions are remembered by module and name.
  using FunctionName = std::pair<std::string, std::string>;

  struct Row {
    CallGraph::NodeId function;
    const CallGraph::Edge* edge = nullptr;  // The call that the row stands for.
    bool is_caller = false;
  };

  void rebuild();
  void list_rows();
  void select(size_t row);
  FunctionName name_of(CallGraph::NodeId node) const;
  std::vector<std::string> heading() const;
  std::vector<std::string> table_lines(const TextStyle& style, size_t end) const;

  std::deque<Profile> recent_;
  Profile since_start_;
  bool shows_recent_ = true;
  bool is_frozen_ = false;
  SortKey sort_ = SortKey::Self;

  Profile shown_;
  std::unique_ptr<CallGraph> graph_;
  std::vector<Row> rows_;
  std::vector<FunctionName> opened_;      // The last is the one whose callers are shown.
  std::optional<FunctionName> followed_;  // The selection, once the user has moved it.
  size_t selected_ = 0;
  size_t first_visible_ = 0;
  size_t page_ = 1;
};

}  // namespace sprof
