#pragma once

// The rows that are neither records nor derived: closed months, the audit log and the benchmark's
// results. They are written once, and never wait for the ledger.

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "billing/charge.h"
#include "reclaim/audit_entry.h"
#include "store/lock.h"

namespace gputally {

struct ClosedMonth {
  std::string month;
  Span span;
  Time closed_at;
  std::string closed_by;
  std::string terms;  // The register and rates at closing, as JSON.
};

// Closed months store these numbers.
enum class ChargeLevel : std::uint8_t { kLines, kItems, kDays };

// The closed months as they were when this object was created.
class ClosedMonths {
 public:
  virtual ~ClosedMonths() = default;

  // Consecutive months, oldest first.
  [[nodiscard]] virtual const std::vector<ClosedMonth>& all() const = 0;

  // The charges on a month's statements, including their corrections of earlier months.
  virtual Charges charges_in(const std::string& month, ChargeLevel level) = 0;
  // All that has been billed for a month, including corrections on later statements.
  virtual Charges charges_of(const std::string& month, ChargeLevel level) = 0;

  // May be called once. Throws if another process has closed a month first.
  virtual void close(const ClosedMonth& month, const Charges& lines, const Charges& items,
                     const Charges& days) = 0;
};

struct AuditFilter {
  std::optional<std::string> subject;
  std::vector<AuditEvent> events;  // Empty for all.
  Span span = kAllTime;
  bool latest_first = false;
};

class AuditRows {
 public:
  virtual ~AuditRows() = default;

  // An entry whose number is 0 gets the next one.
  virtual void add(std::span<const AuditEntry> entries) = 0;
  virtual void read(const AuditFilter& filter, const std::function<void(AuditEntry)>& visit) = 0;
  virtual std::int64_t count(const AuditFilter& filter) = 0;
};

struct BenchRow {
  Time time;
  std::string device;
  std::string json;

  static constexpr std::string_view kTable = "bench_results";
  static void columns(auto& self, auto&& visit) {
    visit("time", self.time);
    visit("device", self.device);
    visit("json", self.json);
  }
};

class BenchRows {
 public:
  virtual ~BenchRows() = default;

  // A row replaces one with the same time and device.
  virtual void add(std::span<const BenchRow> rows) = 0;
  // In order of time and device.
  virtual std::vector<BenchRow> read(Span span) = 0;
  // A number that changes with each added row.
  virtual std::int64_t version() = 0;

  std::vector<std::string> results_in(Span span);
};

// What these return may outlive this object. Opening to read never creates a file.
class Logs {
 public:
  virtual ~Logs() = default;

  [[nodiscard]] virtual std::unique_ptr<ClosedMonths> months(OpenMode mode) const = 0;
  [[nodiscard]] virtual std::unique_ptr<AuditRows> audit(OpenMode mode) const = 0;
  [[nodiscard]] virtual std::unique_ptr<BenchRows> bench(OpenMode mode) const = 0;
};

// For reading, `place` may be empty.
std::unique_ptr<Logs> logs_at(const std::filesystem::path& place);

void copy_logs(const Logs& from, const Logs& to);

}  // namespace gputally
