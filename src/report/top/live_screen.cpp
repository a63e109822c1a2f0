#include "report/top/live_screen.hpp"

#include <unistd.h>

#include <array>
#include <clocale>
#include <csignal>
#include <cstdlib>

#include "base/error.hpp"
#include "base/unicode.hpp"
#include "report/top/live_model.hpp"

// Its macros, such as move() and erase(), would rewrite C++.
#define NCURSES_NOMACROS
#include <curses.h>

namespace sprof {
namespace {

constexpr std::array kEndingSignals = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
constexpr std::chrono::milliseconds kUpdateInterval(1000);
constexpr int kEscapeKey = 27;
constexpr int kKeyWaitMilliseconds = 100;
enum ColourPair : short { kHotPair = 1, kWarmPair };

volatile std::sig_atomic_t ending_signal = 0;

class Terminal {
 public:
  Terminal() {
    // Before newterm(), which would otherwise install handlers that exit at once.
    for (const int signal : kEndingSignals) {
      std::signal(signal, [](int caught) { ending_signal = caught; });
    }
    std::setlocale(LC_CTYPE, "");
    screen_ = newterm(nullptr, stdout, stdin);
    if (screen_ == nullptr) {
      throw Error("cannot use the terminal: its type is unknown; set TERM, for example to xterm");
    }
    cbreak();
    noecho();
    keypad(stdscr, true);
    curs_set(0);
    set_escdelay(25);
    wtimeout(stdscr, kKeyWaitMilliseconds);
    if (style_.colour && start_color() == OK && use_default_colors() == OK) {
      init_pair(kHotPair, COLOR_RED, -1);
      init_pair(kWarmPair, COLOR_YELLOW, -1);
    }
  }
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;
  ~Terminal() {
    endwin();
    delscreen(screen_);
    for (const int signal : kEndingSignals) std::signal(signal, SIG_DFL);
  }

  void draw(LiveModel& model) const {
    const TextStyle plain{.width = static_cast<size_t>(COLS), .unicode = style_.unicode};
    const LiveModel::Screen screen = model.screen(plain, static_cast<size_t>(LINES));
    werase(stdscr);
    int line = 0;
    for (const std::string& text : screen.heading) {
      put(line, text, line == 0 ? A_BOLD : A_NORMAL);
      ++line;
    }
    put(++line, screen.titles, A_BOLD);
    for (size_t row = 0; row < screen.rows.size(); ++row) {
      put(++line, screen.rows[row],
          row == screen.selected ? A_REVERSE : look_of(screen.tones[row]));
    }
    put(LINES - 1, screen.help, A_DIM);
    wrefresh(stdscr);
  }

 private:
  attr_t look_of(Tone tone) const {
    if (tone == Tone::Strong) return A_BOLD;
    if (!style_.colour || (tone != Tone::Hot && tone != Tone::Warm)) return A_NORMAL;
    return static_cast<attr_t>(COLOR_PAIR(tone == Tone::Hot ? kHotPair : kWarmPair));
  }

  static void put(int line, const std::string& text, attr_t look) {
    const auto width = static_cast<size_t>(COLS);
    std::string padded(first_columns(text, width));
    padded.append(width - display_width(padded), ' ');
    wattrset(stdscr, static_cast<int>(look));
    mvwaddstr(stdscr, line, 0, padded.c_str());
  }

  TextStyle style_ = text_style_for(STDOUT_FILENO);
  SCREEN* screen_ = nullptr;
};

std::optional<LiveModel::Key> meaning_of(int key) {
  using Key = LiveModel::Key;
  switch (key) {
    case KEY_UP:
    case 'k': return Key::Up;
    case KEY_DOWN:
    case 'j': return Key::Down;
    case KEY_PPAGE: return Key::PageUp;
    case KEY_NPAGE: return Key::PageDown;
    case '\n':
    case KEY_ENTER:
    case KEY_RIGHT:
    case 'c': return Key::Open;
    case kEscapeKey:
    case KEY_BACKSPACE:
    case KEY_LEFT: return Key::Back;
    case 's': return Key::SortBySelf;
    case 't': return Key::SortByTotal;
    case 'n': return Key::SortByName;
    case 'a': return Key::SwitchSpan;
    case ' ': return Key::Freeze;
    case 'r': return Key::Reset;
    default: return std::nullopt;
  }
}

}  // namespace

void check_terminal_for_live_view() {
  const char* type = std::getenv("TERM");
  if (isatty(STDIN_FILENO) == 0 || isatty(STDOUT_FILENO) == 0 ||
      (type != nullptr && std::string_view(type) == "dumb")) {
    throw Error("top needs a terminal; without one, use 'sprof attach -d 5 PID'");
  }
}

int show_live(const ProfileFeed& feed) {
  using Clock = std::chrono::steady_clock;
  const Terminal terminal;
  LiveModel model;
  terminal.draw(model);
  // The first picture comes early, so that the screen is not empty for long.
  auto next_update = Clock::now() + kUpdateInterval / 3;
  // A terminal that is gone reads as endless errors, and need not send SIGHUP.
  while (ending_signal == 0 && isatty(STDIN_FILENO) != 0) {
    const int key = wgetch(stdscr);
    if (key == 'q') break;
    if (const auto meaning = meaning_of(key)) model.press(*meaning);
    const bool is_due = Clock::now() >= next_update;
    if (is_due) {
      std::optional<Profile> profile = feed();
      if (!profile) break;
      model.add(std::move(*profile));
      next_update = Clock::now() + kUpdateInterval;
    }
    if (is_due || key != ERR) terminal.draw(model);
  }
  return ending_signal;
}

}  // namespace sprof
