#pragma once

// Each of these follows the lines that one framework prints. `clock` is the last time in the log.

#include <map>

#include "formats/training/throughput.h"

namespace gputally {

// The number after a label and any dots, colons, quotation marks or spaces; else kBlank.
double number_after(std::string_view line, std::string_view label);

class MegatronLines {
 public:
  void read(std::string_view line, std::optional<Time> clock, bool stamped);

  std::vector<Throughput> steps;

 private:
  void read_iteration(std::string_view line, std::optional<Time> clock, bool stamped);
  [[nodiscard]] double argument(const char* name) const;
  [[nodiscard]] double parameters() const;

  std::map<std::string, double, std::less<>> arguments_;
  std::map<std::string, double> parameters_by_rank_;
  double iteration_ = kBlank;
  std::optional<Time> time_;
};

// DeepSpeed's own samples per second time only a part of each step, so its steps are timed by
// their lines.
class DeepSpeedLines {
 public:
  void read(std::string_view line, std::optional<Time> clock);

  std::vector<Throughput> steps;

 private:
  double step_ = kBlank;
  Time time_;
};

// Hugging Face's Trainer: its progress bar, and the figures that it prints.
class TrainerLines {
 public:
  void read(std::string_view line, std::optional<Time> clock, std::optional<Time> start);

  // Evaluation has bars too. Training's is the one that ran longest.
  [[nodiscard]] std::vector<Throughput> steps() const;

  std::vector<Throughput> summaries;

 private:
  struct Bar {
    std::optional<Time> start;
    double step = 0;
    double seconds = 0;
    double longest = 0;
    std::vector<Throughput> steps;
  };
  void read_bar(std::string_view line, std::optional<Time> clock);

  std::map<std::int64_t, Bar> bars_;  // By their count of steps.
};

}  // namespace gputally
