#include "report/html/svg.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "report/change_format.hpp"
#include "report/html/markup.hpp"
#include "report/quality.hpp"
#include "report/text/text_style.hpp"

namespace sprof {
namespace {

constexpr double kPictureWidth = 1200;
constexpr double kPictureMargin = 10;
constexpr double kNarrowestFrame = 0.25;
constexpr double kLetterWidth = 7.3;
constexpr size_t kRowHeight = 18;
constexpr size_t kCaptionColumns = 160;
constexpr size_t kRowsOnScreen = 32;
constexpr size_t kMostRows = 1500;  // Viewers refuse pictures over 32,767 pixels high.

struct FramePaint {
  std::string name;
  std::string details;
  std::string fill;
};

struct FrameBox {
  FrameTree::NodeId node;
  size_t depth;
  double left;
  double width;
};

// Siblings stand in the order of their names, so that two pictures can be compared.
std::vector<FrameBox> lay_out_frames(const FrameTree& tree, auto name_of) {
  double whole = 0;
  for (const FrameTree::NodeId root : tree.children(FrameTree::kTop)) {
    whole += static_cast<double>(tree.total(root).weight);
  }
  const double scale = (kPictureWidth - 2 * kPictureMargin) / std::max(whole, 1.0);
  std::vector<FrameBox> boxes;
  const auto add_children = [&](FrameTree::NodeId parent, size_t depth, double left) {
    std::vector<FrameTree::NodeId> children = tree.children(parent);
    std::stable_sort(children.begin(), children.end(),
                     [&](auto a, auto b) { return name_of(tree.key(a)) < name_of(tree.key(b)); });
    for (const FrameTree::NodeId child : children) {
      const double width = static_cast<double>(tree.total(child).weight) * scale;
      if (width >= kNarrowestFrame) boxes.push_back({child, depth, left, width});
      left += width;
    }
  };
  add_children(FrameTree::kTop, 0, kPictureMargin);
  for (size_t index = 0; index < boxes.size() && boxes[index].depth + 1 < kMostRows; ++index) {
    add_children(boxes[index].node, boxes[index].depth + 1, boxes[index].left);
  }
  return boxes;
}

// Drops the scope before it cuts the name itself.
std::string frame_label(std::string name, size_t columns) {
  const size_t scope_end = name.rfind("::", name.find('('));
  if (display_width(name) > columns && scope_end != std::string::npos) name.erase(0, scope_end + 2);
  return display_width(name) <= columns ? name
                                        : std::string(first_columns(name, columns - 1)) + "…";
}

std::string frame_svg(const FrameBox& box, size_t top, const FramePaint& paint) {
  std::string text = fmt::format(
      "<g><title>{} ({})</title><rect x=\"{:.2f}\" y=\"{}\" width=\"{:.2f}\" height=\"{}\" "
      "rx=\"2\" fill=\"{}\"/>",
      markup_text(paint.name), markup_text(paint.details), box.left, top,
      box.width > 2 ? box.width - 0.5 : box.width, kRowHeight - 1, paint.fill);
  if (box.width > 4 * kLetterWidth + 6) {
    const auto columns = static_cast<size_t>((box.width - 6) / kLetterWidth);
    text += fmt::format("<text x=\"{:.2f}\" y=\"{}\">{}</text>", box.left + 3, top + 13,
                        markup_text(frame_label(displayable(paint.name), columns)));
  }
  return text + "</g>\n";
}

std::string picture(const std::vector<FrameBox>& boxes, std::vector<std::string> captions,
                    auto paint_of) {
  const size_t rows = boxes.empty() ? 0 : boxes.back().depth + 1;
  if (rows == kMostRows) captions.push_back(fmt::format("Only {} levels are drawn.", kMostRows));
  // A viewer opens at the top, where a deep graph that stands on its root has next to nothing.
  const bool hangs = rows > kRowsOnScreen;
  if (hangs) captions.emplace_back("Callers are above their callees.");
  const size_t floor = (captions.size() + rows + 1) * kRowHeight;
  std::string text = fmt::format(
      "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{0}\" height=\"{1}\" "
      "viewBox=\"0 0 {0} {1}\" font-family=\"monospace\" font-size=\"12\" fill=\"#1c1917\">\n"
      "<style>g:hover rect{{stroke:#1c1917}}</style>\n"
      "<rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n",
      kPictureWidth, floor + kRowHeight / 2);
  for (size_t index = 0; index < captions.size(); ++index) {
    const TextStyle style{.unicode = true};
    text += fmt::format("<text x=\"{}\" y=\"{}\" {}>{}</text>\n", kPictureMargin,
                        (index + 1) * kRowHeight,
                        index == 0 ? "font-weight=\"bold\"" : "fill=\"#57534e\"",
                        markup_text(style.elide(displayable(captions[index]), kCaptionColumns)));
  }
  for (const FrameBox& box : boxes) {
    const size_t rows_to_floor = hangs ? rows - box.depth : box.depth + 1;
    text += frame_svg(box, floor - rows_to_floor * kRowHeight, paint_of(box.node));
  }
  return text + "</svg>\n";
}

// Not every SVG viewer knows hsl().
std::string rgb_of(int hue, double saturation, double lightness) {
  const auto channel = [&](int offset) {
    const double sector = std::fmod(offset + hue / 30.0, 12);
    const double swing = saturation * std::min(lightness, 1 - lightness);
    return std::lround(
        255 * (lightness - swing * std::clamp(std::min(sector - 3, 9 - sector), -1.0, 1.0)));
  };
  return fmt::format("#{:02x}{:02x}{:02x}", channel(0), channel(8), channel(4));
}

uint32_t name_hash(std::string_view name) {
  uint32_t hash = 2166136261;
  for (const char character : name) hash = (hash ^ static_cast<uint8_t>(character)) * 16777619;
  return hash >> 8;
}

// Programs are orange, and each library has a hue of its own. Negative for grey.
int hue_of(const CallGraph& graph, CallGraph::NodeId id) {
  constexpr std::array<int, 5> kLibraryHues = {52, 95, 150, 178, 350};
  constexpr int kProgramHue = 26;
  constexpr int kWaitingHue = 212;
  constexpr int kRunnableHue = 275;
  const CallGraph::Node& node = graph.nodes()[id];
  if (node.is_marker() && node.self.runnable > 0) return kRunnableHue;
  if (node.is_marker()) return node.self.waiting > 0 ? kWaitingHue : -1;
  const int shade = static_cast<int>(name_hash(node.name) % 13) - 6;
  if (node.module == kNoModule || graph.profile().modules[node.module].is_program) {
    return kProgramHue + shade;
  }
  const uint32_t library = name_hash(graph.profile().module_name(node.module));
  return kLibraryHues[library % kLibraryHues.size()] + shade;
}

}  // namespace

std::string flame_graph_svg(const CallGraph& graph) {
  const WeightFormat format(graph.profile().recording, graph.totals().weight());
  const std::string title = profile_title(graph.profile().recording);
  const std::string figures = fmt::format("{}", fmt::join(quality_figures(graph), ", "));
  std::vector<std::string> captions = {title.empty() ? "Flame graph" : title, figures};
  for (const std::string& note : quality_notes(graph)) captions.push_back(note_line(note));

  const FrameTree& tree = graph.tree();
  const auto name_of = [&](auto key) -> const std::string& { return graph.nodes()[key].name; };
  return picture(lay_out_frames(tree, name_of), captions, [&](FrameTree::NodeId node) {
    const int hue = hue_of(graph, tree.key(node));
    const int64_t weight = tree.total(node).weight;
    return FramePaint{name_of(tree.key(node)), format.amount(weight) + ", " + format.share(weight),
                      hue < 0 ? "#d6d3d1" : rgb_of(hue, hue < 60 ? 0.9 : 0.5, 0.72)};
  });
}

std::string differential_flame_graph_svg(const ProfileDiff& diff) {
  const ChangeFormat format(diff);
  const FrameTree& tree = diff.tree();
  std::vector<std::string> captions = {
      format.whole(),
      "Red frames grew and blue ones shrank: strong by themselves, pale through their "
      "callees. Grey is within sampling noise.",
      "Each stack has the greater of its two widths, so code that is gone still shows."};
  if (diff.is_incomplete()) captions.insert(captions.begin(), kIncompleteDiff);
  const auto name_of = [&](auto key) -> const std::string& { return diff.functions()[key].name; };
  return picture(lay_out_frames(tree, name_of), captions, [&](FrameTree::NodeId node) {
    const Change& self = diff.self_at(node);
    const Change& total = diff.total_at(node);
    std::string fill = "#e7e5e4";
    if (diff.exceeds_noise(total)) fill = total.difference() > 0 ? "#fdd9d5" : "#d6e6fd";
    if (diff.exceeds_noise(self)) fill = self.difference() > 0 ? "#f8796f" : "#6ea8fa";
    return FramePaint{
        name_of(tree.key(node)),
        fmt::format("{} to {}: {}, of which self {}", format.amount(total.before.weight),
                    format.amount(total.after.weight), format.difference(total),
                    format.difference(self)),
        fill};
  });
}

}  // namespace sprof
