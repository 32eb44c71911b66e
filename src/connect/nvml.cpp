#include "connect/nvml.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <utility>

#include "connect/nvml_counters.h"
#include "connect/nvml_processes.h"
#include "core/error.h"
#include "core/hostlist.h"
#include "core/partitions.h"
#include "core/text.h"
#include "core/xid.h"

namespace gputally {
namespace {

// What changes rarely, or takes the driver 20 ms to measure, is read on one turn in so many.
constexpr unsigned kSlowTurns = 10;
constexpr int kMostEventsAtOnce = 64;
constexpr Duration kXidShownFor = kMinute;

double mebibytes(nvml::Count64 bytes) { return static_cast<double>(bytes) / (1 << 20); }

bool is_gone(int status) { return status == nvml::kGpuIsLost || status == nvml::kResetRequired; }

// After these, as when the driver was reloaded, only a new start of NVML helps.
void check_session(int status) {
  for (const int fatal :
       {nvml::kUninitialized, nvml::kDriverNotLoaded, nvml::kLibraryMismatch, nvml::kGpuNotFound}) {
    if (status == fatal)
      throw Error(fmt::format("NVML has lost its driver: status {}", status),
                  "see whether nvidia-smi works");
  }
}

void read_memory(NvmlLibrary& nvml, nvml::Device device, Values& values) {
  nvml::Memory memory{};
  if (nvml(nvml::kMemory, device, &memory) != nvml::kSuccess) {
    nvml::MemoryV1 old{};
    if (nvml(nvml::kMemoryV1, device, &old) != nvml::kSuccess) return;
    memory = {.total = old.total, .free = old.free, .used = old.used};
  }
  values[Metric::kMemoryTotal] = mebibytes(memory.total);
  values[Metric::kMemoryFree] = mebibytes(memory.free);
  values[Metric::kMemoryUsed] = mebibytes(memory.used);
}

// Its name may be that of a compute instance, as "1c.3g.40gb".
std::string profile_of(NvmlLibrary& nvml, nvml::Device instance) {
  if (std::string named = mig_profile_in(nvml.text(nvml::kName, instance)); !named.empty())
    return named;
  nvml::Attributes attributes{};
  if (nvml(nvml::kAttributes, instance, &attributes) != nvml::kSuccess) return {};
  return fmt::format("{}g.{}gb", attributes.gpu_slices, (attributes.memory_mib + 1023) / 1024);
}

// The last XID error. One that takes the card out of service stands until the card works again.
class LastXid {
 public:
  void note(int code) {
    if (is_grave() && !takes_out_of_service(class_of_xid(code))) return;
    code_ = code;
    since_.reset();
  }

  double show(Time now, bool started_work) {
    if (!since_) since_ = now;
    if (is_grave() ? started_work && now > *since_ : now - *since_ >= kXidShownFor) code_ = 0;
    return code_;
  }

 private:
  [[nodiscard]] bool is_grave() const {
    return code_ != 0 && takes_out_of_service(class_of_xid(code_));
  }

  int code_ = 0;
  std::optional<Time> since_;
};

}  // namespace

class NvidiaCards::Card {
 public:
  Card(NvmlLibrary& nvml, unsigned index, nvml::EventSet events)
      : nvml_(nvml), index_(index), events_(events) {
    identity_.series.gpu = static_cast<int>(index);
  }

  void note(const nvml::Event& event) {
    if (event.device != device_ || event.type != nvml::kXidEvent) return;
    const auto instance = instances_.find(static_cast<int>(event.gpu_instance));
    const auto code = static_cast<int>(event.data);
    (instance == instances_.end() || takes_out_of_service(class_of_xid(code))
         ? xid_
         : instance->second.xid)
        .note(code);
  }

  void read(Time now, std::vector<CardReading>& readings) {
    // The cards take their slow turns one after another.
    const bool slow_turn = device_ == nullptr || (++turn_ + index_) % kSlowTurns == 0;
    const int opened = device_ == nullptr ? open() : nvml::kSuccess;
    // Inside a job, the other cards are counted and cannot be opened.
    if (opened == nvml::kNoPermission) return;

    CardReading card = identity_;
    nvml::Utilization rates{};
    const int status =
        opened == nvml::kSuccess ? nvml_(nvml::kUtilization, device_, &rates) : nvml::kGpuIsLost;
    check_session(status);
    gone_ = is_gone(status);
    if (!gone_) {
      card.carved = is_carved();
      if (status == nvml::kSuccess && !card.carved) {
        card.values[Metric::kUtil] = rates.gpu;
        card.values[Metric::kMemoryUtil] = rates.memory;
      }
      read_board(card.values);
      if (slow_turn) read_slow_fields(now, card.carved);
      if (!card.carved) read_work(card);
      card.values.fill_from(slow_);
    }
    if (!gone_ && card.carved) read_instances(now, card, readings);
    card.values[Metric::kUnhealthy] = gone_ || awaits_recovery_ ? 1 : 0;
    if (hears_events_) card.values[Metric::kXid] = xid_.show(now, has_new_process(card));
    if (gone_) device_ = nullptr;
    last_read_ = now;
    readings.push_back(std::move(card));
  }

 private:
  struct Instance {
    std::string uuid;
    std::unique_ptr<GpmCounters> counters;
    LastXid xid;
  };

  int open() {
    nvml::Device device = nullptr;
    if (const int status = nvml_(nvml::kHandle, index_, &device); status != nvml::kSuccess)
      return status;
    device_ = device;
    // A card that is lost keeps the identity that it had.
    const std::string uuid = nvml_.text(nvml::kUuid, device_);
    if (uuid.empty() && !identity_.series.uuid.empty()) return nvml::kSuccess;
    identity_.series.uuid = uuid;
    identity_.series.gpu_model = to_utf8(nvml_.text(nvml::kName, device_));
    identity_.names = {uuid};
    if (unsigned minor = 0; nvml_(nvml::kMinorNumber, device_, &minor) == nvml::kSuccess) {
      identity_.minor = static_cast<int>(minor);
      identity_.names.push_back(fmt::format("nvidia{}", minor));
    }
    identity_.has_counters = GpmCounters::are_on(nvml_, device_);
    counters_ = new_counters();
    hears_events_ |= events_ != nullptr && nvml_(nvml::kRegisterEvents, device_, nvml::kXidEvent,
                                                 events_) == nvml::kSuccess;
    return nvml::kSuccess;
  }

  std::unique_ptr<GpmCounters> new_counters() {
    return identity_.has_counters ? std::make_unique<GpmCounters>(nvml_) : nullptr;
  }

  // For a call whose last argument is its answer.
  template <class Number = unsigned>
  double number(auto function, auto... arguments) {
    Number answer = 0;
    const int status = nvml_(function, device_, arguments..., &answer);
    gone_ |= is_gone(status);
    return status == nvml::kSuccess ? static_cast<double>(answer) : kBlank;
  }

  bool is_carved() {
    unsigned mode = 0;
    unsigned pending = 0;
    return nvml_(nvml::kMigMode, device_, &mode, &pending) == nvml::kSuccess &&
           mode == nvml::kMigEnabled;
  }

  void read_board(Values& values) {
    values[Metric::kPower] = number(nvml::kMilliwatts) / 1000;
    values[Metric::kTemperature] = number(nvml::kTemperature, nvml::kCoreSensor);
    values[Metric::kSmClock] = number(nvml::kClock, nvml::kSmClock);
    const double events = number<nvml::Count64>(nvml::kClockEvents);
    values[Metric::kClockEvents] =
        is_blank(events) ? number<nvml::Count64>(nvml::kThrottling) : events;
  }

  void read_slow_fields(Time now, bool carved) {
    slow_ = {};
    slow_[Metric::kPowerLimit] = number(nvml::kMilliwattLimit) / 1000;
    slow_[Metric::kEccCorrected] =
        number<nvml::Count64>(nvml::kEccErrors, nvml::kCorrected, nvml::kSinceDriverLoad);
    slow_[Metric::kEccUncorrected] =
        number<nvml::Count64>(nvml::kEccErrors, nvml::kUncorrected, nvml::kSinceDriverLoad);
    awaits_recovery_ = awaits_recovery();
    if (counters_ && !carved) return;
    slow_[Metric::kPcieTx] = number(nvml::kPcie, nvml::kPcieTxKb) * 1024;
    slow_[Metric::kPcieRx] = number(nvml::kPcie, nvml::kPcieRxKb) * 1024;
    read_nvlink(now);
  }

  // Drivers from 570 on say so. A card that is only to be drained still works.
  bool awaits_recovery() {
    nvml::FieldValue field{nvml::kRecoveryAction};
    if (nvml_(nvml::kFields, device_, 1, &field) != nvml::kSuccess ||
        field.status != nvml::kSuccess)
      return false;
    const auto action = static_cast<unsigned>(field.value);
    return action == nvml::kRecoverByReset || action == nvml::kRecoverByReboot;
  }

  void read_nvlink(Time now) {
    std::array<nvml::FieldValue, 2> fields = {
        {{nvml::kNvlinkTxKib, nvml::kAllLinks}, {nvml::kNvlinkRxKib, nvml::kAllLinks}}};
    if (nvml_(nvml::kFields, device_, static_cast<int>(fields.size()), fields.data()) !=
        nvml::kSuccess)
      return;
    for (std::size_t at = 0; at < fields.size(); ++at) {
      if (fields[at].status != nvml::kSuccess || fields[at].type != nvml::kValueIsCount64) continue;
      const Point total{now, static_cast<double>(fields[at].value) * 1024};
      const Point earlier = std::exchange(nvlink_totals_[at], total);
      if (total.value >= earlier.value && now > earlier.time)
        slow_[at == 0 ? Metric::kNvlinkTx : Metric::kNvlinkRx] =
            (total.value - earlier.value) / to_seconds(now - earlier.time);
    }
  }

  void read_work(CardReading& card) {
    read_memory(nvml_, device_, card.values);
    for (const auto& [function, metric] : {std::pair{nvml::kEncoder, Metric::kEncoderUtil},
                                           {nvml::kDecoder, Metric::kDecoderUtil}}) {
      unsigned percent = 0;
      unsigned period = 0;
      if (nvml_(function, device_, &percent, &period) == nvml::kSuccess)
        card.values[metric] = percent;
    }
    if (counters_) counters_->read(device_, {}, card.values);
    card.processes = processes_on(nvml_, device_);
    if (card.processes.size() > 1)
      add_uses(nvml_, device_, last_read_.value_or(kDistantPast), card.processes);
  }

  bool has_new_process(const CardReading& card) {
    const std::vector<CardProcess> earlier = std::exchange(processes_, card.processes);
    return std::ranges::any_of(processes_, [&](const CardProcess& process) {
      return std::ranges::count(earlier, process.pid, &CardProcess::pid) == 0;
    });
  }

  // Handles die when the card is carved anew, so each turn asks for them again.
  void read_instances(Time now, const CardReading& card, std::vector<CardReading>& readings) {
    std::map<int, CardReading> found;
    unsigned slots = 0;
    nvml_(nvml::kMostMigDevices, device_, &slots);
    for (unsigned slot = 0; slot < slots; ++slot) {
      nvml::Device handle = nullptr;
      unsigned id = 0;
      if (nvml_(nvml::kMigHandle, device_, slot, &handle) != nvml::kSuccess ||
          nvml_(nvml::kInstanceId, handle, &id) != nvml::kSuccess)
        continue;
      // The compute instances of one GPU instance share its memory and its counters.
      CardReading& reading = found[static_cast<int>(id)];
      reading.names.push_back(nvml_.text(nvml::kUuid, handle));
      for (const CardProcess& process : processes_on(nvml_, handle))
        reading.processes.push_back(process);
      if (reading.series.instance) continue;
      reading.series = card.series;
      reading.series.instance = static_cast<int>(id);
      reading.series.mig_profile = profile_of(nvml_, handle);
      reading.has_counters = card.has_counters;
      if (card.minor) reading.names.push_back(fmt::format("nvidia{}/gi{}", *card.minor, id));
      read_memory(nvml_, handle, reading.values);
    }
    std::erase_if(instances_,
                  [&](const auto& instance) { return !found.contains(instance.first); });
    for (auto& [id, reading] : found) {
      Instance& instance = instances_[id];
      if (instance.uuid != reading.names.front())
        instance = {reading.names.front(), new_counters()};
      if (instance.counters) instance.counters->read(device_, id, reading.values);
      if (hears_events_) reading.values[Metric::kXid] = instance.xid.show(now, false);
      readings.push_back(std::move(reading));
    }
  }

  NvmlLibrary& nvml_;
  unsigned index_;
  nvml::EventSet events_;
  nvml::Device device_ = nullptr;
  CardReading identity_;
  bool hears_events_ = false;
  bool gone_ = false;
  bool awaits_recovery_ = false;
  unsigned turn_ = 0;
  std::optional<Time> last_read_;
  Values slow_;
  std::array<Point, 2> nvlink_totals_;
  std::vector<CardProcess> processes_;
  LastXid xid_;
  std::unique_ptr<GpmCounters> counters_;
  std::map<int, Instance> instances_;
};

NvidiaCards::NvidiaCards(const std::string& library)
    : nvml_(library), driver_(nvml_.text(nvml::kDriverVersion)) {
  if (nvml_(nvml::kNewEventSet, &events_) != nvml::kSuccess) events_ = nullptr;
}

NvidiaCards::~NvidiaCards() = default;

void NvidiaCards::take_events() {
  nvml::Event event{};
  for (int taken = 0; events_ != nullptr && taken < kMostEventsAtOnce &&
                      nvml_(nvml::kNextEvent, events_, &event, 0) == nvml::kSuccess;
       ++taken) {
    for (const auto& card : cards_) card->note(event);
  }
}

std::vector<CardReading> NvidiaCards::read(Time now) {
  unsigned count = 0;
  const int status = nvml_(nvml::kCount, &count);
  check_session(status);
  if (status != nvml::kSuccess && cards_.empty())
    throw Error(fmt::format("NVML cannot count the cards: status {}", status),
                "see whether nvidia-smi works");
  while (cards_.size() < std::min<std::size_t>(count, kMostCardsOnNode))
    cards_.push_back(std::make_unique<Card>(nvml_, cards_.size(), events_));
  take_events();
  std::vector<CardReading> readings;
  for (const auto& card : cards_) card->read(now, readings);
  return readings;
}

}  // namespace gputally
