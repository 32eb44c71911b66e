#include "agent/top.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "agent/collector.h"
#include "base/console.h"
#include "base/held_signals.h"
#include "base/no_destructor.h"
#include "base/text.h"
#include "features/live/views.h"
#include "features/operation.h"

namespace gputally {
namespace {

constexpr Duration kKeyWait{100};

// The terminal's alternate screen, with keys read as they are pressed.
class FullScreen {
 public:
  FullScreen() {
    has_keys_ = tcgetattr(STDIN_FILENO, &earlier_) == 0;
    termios raw = earlier_;
    raw.c_lflag &= ~static_cast<tcflag_t>(ICANON | ECHO);
    if (has_keys_) tcsetattr(STDIN_FILENO, TCSANOW, &raw);
    print_result("\x1b[?1049h\x1b[?25l");
  }
  ~FullScreen() {
    if (has_keys_) tcsetattr(STDIN_FILENO, TCSANOW, &earlier_);
    static_cast<void>(std::fputs("\x1b[?25h\x1b[?1049l", stdout));
    static_cast<void>(std::fflush(stdout));
  }
  FullScreen(const FullScreen&) = delete;
  FullScreen& operator=(const FullScreen&) = delete;

  // Leaves out the last row and column, because writing there would scroll the screen.
  static ScreenSize size() {
    winsize window{};
    const bool known =
        ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 1 && window.ws_row > 1;
    return known ? ScreenSize{window.ws_col - 1U, window.ws_row - 1U} : ScreenSize{79, 23};
  }

  static void draw(const std::string& text) {
    std::string frame = "\x1b[H";
    for (const char c : text) frame += c == '\n' ? std::string("\x1b[K\n") : std::string(1, c);
    print_result(frame + "\x1b[J");
  }

  [[nodiscard]] std::string keys() const {
    pollfd input{.fd = STDIN_FILENO, .events = POLLIN};
    std::array<char, 16> bytes{};
    const ssize_t count =
        has_keys_ && poll(&input, 1, 0) > 0 ? read(STDIN_FILENO, bytes.data(), bytes.size()) : 0;
    return {bytes.data(), static_cast<std::size_t>(std::max<ssize_t>(count, 0))};
  }

 private:
  termios earlier_{};
  bool has_keys_ = false;
};

void scroll(std::string_view key, std::size_t page, std::size_t& first) {
  if (is_one_of(key, {"j", "\x1b[B"})) ++first;
  if (is_one_of(key, {" ", "\x1b[6~"})) first += page;
  if (is_one_of(key, {"k", "\x1b[A"})) first -= std::min<std::size_t>(first, 1);
  if (is_one_of(key, {"b", "\x1b[5~"})) first -= std::min(first, page);
}

// Returns the GPUs as JSON.
using Look = std::function<std::string()>;

Look look_through_server(ServerLink server, const Arguments& arguments) {
  std::string path = "/api/v1/cards?";
  for (const std::string& filter : arguments.all(kWhere))
    path += "where=" + percent_encoded(filter) + "&";
  return [server = std::move(server), path] {
    const HttpResponse response = server.send(path);
    server.check(response, 200);
    return response.body;
  };
}

Look look_at_machine(const Config& config, CollectorOptions options, std::vector<Filter> where) {
  options.window = options.tick;
  options.closes_idle_cards = false;
  auto& workers = never_destroyed<Workers>();
  auto& collector = never_destroyed<Collector>(options, workers);
  if (!collector.has_cards()) throw Collector::why_no_cards(workers);
  // The first window ends on the next tick.
  std::this_thread::sleep_for(options.tick + 2 * kKeyWait);
  return [&collector, &view = never_destroyed<LiveView>(config), where = std::move(where)] {
    view.add(collector.take(), clock_now());
    return render(GpusNow{clock_now(), view.cards({.where = where}, clock_now())}, {});
  };
}

// Polls on its own thread, so that a slow server never keeps the user from quitting.
class Watch {
 public:
  Watch(const Look& look, Duration interval) : json_(look()) {
    workers_.start({.name = "top",
                    .interval = interval,
                    .poll =
                        [this, look] {
                          std::string json = look();
                          const std::scoped_lock lock(mutex_);
                          json_ = std::move(json);
                          ++looks_;
                          return "";
                        },
                    .patience = 5 * kSecond,
                    .lag = 3 * kKeyWait});
  }

  // Changes when there is something new to draw.
  std::string mark() { return std::to_string(looks_) + workers_.states().front().state; }

  std::string frame(std::size_t& first) {
    const SourceState state = workers_.states().front();
    // Show the error, so that old figures are not taken for current ones.
    if (state.is_down()) return printable(state.detail) + "\nTrying again; q leaves.\n";
    const std::scoped_lock lock(mutex_);
    return render_top(json_, FullScreen::size(), first, results_take_colour());
  }

 private:
  std::mutex mutex_;
  std::string json_;
  std::atomic<int> looks_ = 0;
  Workers workers_;
};

}  // namespace

void show_top(const Config& config, LiveConfig live, const TopRequest& request) {
  const bool once = request.once || request.json || isatty(STDOUT_FILENO) == 0 ||
                    from_environment("TERM") == "dumb";
  std::optional<HeldSignals> signals;
  if (!once) signals = HeldSignals({SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGWINCH});
  std::vector<Filter> where =
      make_call({.can_filter = is_known_at_once}, request.arguments, config, live, {}, "json")
          .query.where;
  const Look look = request.of_fleet
                        ? look_through_server(live.link, request.arguments)
                        : look_at_machine(config, std::move(live.collector), std::move(where));
  std::size_t first = 0;
  if (once)
    return print_result(request.json ? look()
                                     : render_top(look(), {}, first, results_take_colour()));

  auto& watch = never_destroyed<Watch>(look, request.of_fleet ? 5 * kSecond : kSecond);
  std::optional<FullScreen> screen(std::in_place);
  for (std::string drawn;;) {
    const auto signal = signals->next(kKeyWait);
    const std::string key = screen->keys();
    if (signal && signal->si_signo == SIGTSTP) {
      screen.reset();
      static_cast<void>(raise(SIGSTOP));
      screen.emplace();
    } else if (contains(key, "q") || (signal && signal->si_signo != SIGWINCH)) {
      return;
    }
    scroll(key, FullScreen::size().rows / 2, first);
    const std::string mark = watch.mark();
    if (std::exchange(drawn, mark) != mark || signal || !key.empty())
      FullScreen::draw(watch.frame(first));
  }
}

}  // namespace gputally
