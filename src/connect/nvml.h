#pragma once

#include <memory>
#include <string>
#include <vector>

#include "connect/card_reading.h"
#include "connect/nvml_library.h"

namespace gputally {

// Reads NVIDIA's cards. A call that fails loses its own field, and a card that is lost stays in the
// list.
class NvidiaCards {
 public:
  explicit NvidiaCards(const std::string& library);
  ~NvidiaCards();
  NvidiaCards(const NvidiaCards&) = delete;
  NvidiaCards& operator=(const NvidiaCards&) = delete;

  std::vector<CardReading> read(Time now);
  [[nodiscard]] const std::string& driver() const { return driver_; }

 private:
  class Card;

  void take_events();

  NvmlLibrary nvml_;
  std::string driver_;
  nvml::EventSet events_ = nullptr;
  std::vector<std::unique_ptr<Card>> cards_;
};

}  // namespace gputally
