#pragma once

// The rows of the tables that hold closed months, the audit log and the servers.

#include "store/clickhouse/ledger_rows.h"

namespace gputally {

struct CloseRow {
  std::int64_t position = 0;  // How many months were closed before.
  std::int64_t id = 0;
  ClosedMonth month;
  std::int64_t charges = 0;  // Their number.
  std::int64_t written = 0;

  static constexpr std::string_view kTable = "closes";
  static void columns(auto& self, auto&& visit) {
    visit("position", self.position);
    visit("id", self.id);
    visit("month", self.month.month);
    span_columns(self.month.span, visit);
    visit("closed_at", self.month.closed_at);
    visit("closed_by", self.month.closed_by);
    visit("terms", self.month.terms);
    visit("charges", self.charges);
    visit("written", self.written);
  }
};

struct ChargeRow {
  static constexpr std::array<std::string_view, 3> kLevelNames = {"line", "item", "day"};

  std::int64_t close = 0;
  std::string month;
  ChargeLevel level = ChargeLevel::kLines;
  std::int64_t position = 0;
  Charge charge;  // Without `intervals`.
  std::vector<Time> starts;
  std::vector<Time> ends;

  static constexpr std::string_view kTable = "charges";
  static void columns(auto& self, auto&& visit) {
    auto& charge = self.charge;
    visit("close", self.close);
    visit("month", self.month);
    visit("level", Named{self.level, kLevelNames});
    visit("position", self.position);
    visit("corrects", charge.corrects);
    visit("kind", Named{charge.kind, kChargeKindNames});
    visit("tenant", charge.tenant);
    visit("project", charge.project);
    visit("cluster", charge.cluster);
    visit("gpu_model", charge.gpu_model);
    visit("pool", charge.pool);
    visit("user", charge.user);
    visit("class", charge.job_class);
    visit("job", charge.job);
    visit("workload", charge.workload);
    visit("node", charge.node);
    visit("card", charge.card);
    visit("model", charge.model);
    span_columns(charge.span, visit);
    visit("interval_starts", self.starts);
    visit("interval_ends", self.ends);
    visit("card_time", charge.had.time);
    visit("used", charge.had.used);
    visit("idle", charge.had.idle);
    visit("microjoules", charge.had.microjoules);
    visit("power_known", charge.had.power_known);
    visit("carbon_mg", charge.had.carbon_mg);
    visit("carbon_known", charge.had.carbon_known);
    visit("price", charge.price);
    visit("money", charge.had.money);
    visit("cents", charge.had.cents);
  }
};

struct AuditRow {
  AuditEntry entry;
  std::int64_t written = 0;

  static constexpr std::string_view kTable = "audit";
  static void columns(auto& self, auto&& visit) {
    auto& entry = self.entry;
    visit("number", entry.number);
    visit("time", entry.time);
    visit("event", Named{entry.event, kEventNames});
    visit("subject", entry.subject);
    visit("cluster", entry.cluster);
    visit("job", entry.holder.job);
    visit("tenant", entry.holder.tenant);
    visit("project", entry.holder.project);
    visit("user", entry.holder.user);
    visit("workload", entry.holder.workload);
    visit("class", entry.holder.job_class);
    visit("pool", entry.holder.pool);
    visit("reason", entry.reason);
    visit("detail", entry.detail);
    visit("until", entry.until);
    visit("by", entry.by);
    visit("evidence", entry.evidence);
    visit("written", self.written);
  }
};

// A server's heartbeat.
struct ServerRow {
  std::int64_t id = 0;
  std::string name;

  static constexpr std::string_view kTable = "servers";
  static void columns(auto& self, auto&& visit) {
    visit("id", self.id);
    visit("name", self.name);
  }
};

}  // namespace gputally
