#include "simulate/behaviour.h"

#include "simulate/random.h"

namespace gputally {
namespace {

constexpr double kBareContext = 0.007;

class Script {
 public:
  explicit Script(const SimulatedJob& job)
      : random_(job.seed), now_(job.span.from), job_(job.span) {
    // The process ends a little before the scheduler notices.
    exit_ = job_.to - random_.between(kSecond, 15 * kSecond);
    sm_ = random_.chance(0.2) ? random_.uniform(0.05, 0.35) : random_.uniform(0.6, 0.92);
    memory_ = random_.uniform(0.15, 0.95);
  }

  std::vector<Phase> play(JobKind kind, std::size_t card) && {
    switch (kind) {
      case JobKind::kTraining: train(); break;
      case JobKind::kStarved: starve(); break;
      case JobKind::kNotebook: tinker(card); break;
      case JobKind::kInference: serve(); break;
      case JobKind::kOneOfMany: card == 0 ? train() : stand_by(); break;
      case JobKind::kShort: sprint(); break;
    }
    phases_.push_back({.span = {now_, job_.to}});
    return std::move(phases_);
  }

 private:
  [[nodiscard]] bool running() const { return now_ < exit_; }

  void spend(Duration shortest, Duration longest, double busy, double memory) {
    const Time end = std::min(now_ + random_.between(shortest, longest), exit_);
    if (end > now_) phases_.push_back({{now_, end}, busy, sm_, memory});
    now_ = std::max(now_, end);
  }

  void start_up(Duration longest_load) {
    spend(5 * kSecond, 90 * kSecond, 0, 0);
    spend(10 * kSecond, longest_load, 0, memory_ / 3);
  }

  void train() {
    const double level = random_.uniform(0.85, 0.99);
    for (start_up(10 * kMinute); running();) {
      spend(20 * kMinute, kHour, level, memory_);
      spend(20 * kSecond, 3 * kMinute, 0, memory_);  // A checkpoint.
    }
  }

  void starve() {
    const Duration longest_wait = random_.between(20 * kSecond, 90 * kSecond);
    for (start_up(5 * kMinute); running();) {
      spend(5 * kSecond, 40 * kSecond, random_.uniform(0.75, 1), memory_);
      spend(5 * kSecond, longest_wait, 0, memory_);
    }
  }

  // A quarter of notebooks never touch their card. The rest restart their kernel now and then.
  void tinker(std::size_t card) {
    if (card > 0 || random_.chance(0.25)) return;
    while (running()) {
      spend(kMinute, 40 * kMinute, 0, 0);
      const double memory = random_.uniform(0.01, 0.5);
      for (bool restarted = false; running() && !restarted; restarted = random_.chance(0.15)) {
        spend(20 * kSecond, 10 * kMinute, random_.uniform(0.2, 0.9), memory);
        spend(5 * kMinute, 90 * kMinute, 0, memory);
      }
    }
  }

  void serve() {
    const double peak = random_.uniform(0.3, 0.8);
    for (start_up(6 * kMinute); running();) {
      const double day = to_seconds(now_ - floor_to(now_, kDay)) / to_seconds(kDay);
      const double traffic = 0.55 - 0.45 * std::cos(2 * std::numbers::pi * day);
      spend(2 * kMinute, 8 * kMinute, peak * traffic * random_.uniform(0.8, 1.2), 0.9);
    }
  }

  // Some frameworks open every card that they can see.
  void stand_by() {
    if (random_.chance(0.5)) return;
    spend(5 * kSecond, 90 * kSecond, 0, 0);
    spend(job_.length(), job_.length(), 0, kBareContext);
  }

  void sprint() {
    start_up(kMinute);
    spend(job_.length(), job_.length(), random_.uniform(0.4, 0.98), memory_);
  }

  Random random_;
  Time now_;
  Span job_;
  Time exit_;
  double sm_ = 0;
  double memory_ = 0;
  std::vector<Phase> phases_;
};

}  // namespace

std::vector<Phase> phases_of(const SimulatedJob& job, std::size_t card) {
  return Script(job).play(job.kind, card);
}

}  // namespace gputally
