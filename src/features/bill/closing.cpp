#include "features/bill/closing.h"

#include <fmt/format.h>

#include "base/text.h"
#include "features/bill/months.h"
#include "features/values.h"

namespace gputally {
namespace {

Error refusal_to_close(const Bill& preview) {
  Amount time = 0;
  for (const BillStatement& statement : preview.statements) time += statement.own.time;
  return Error(
      fmt::format("{} has no records of {}, and closing it would freeze {} for good: {} GPU-hours, "
                  "and a total of {}",
                  preview.months.front().name, join(*preview.missing_records, ", "),
                  count_of(std::ssize(preview.statements), "statement"),
                  with_separators(to_hours(time), 1), preview.currency.exact(preview.total)),
      "import the rest first; if nothing ran then, overrule this with --force, or force=true in "
      "the API");
}

}  // namespace

Bill preview_closing(OperationHost& host, const Call& call) {
  if (const auto fault = host.register_fault())
    throw Unavailable(*fault, "mend the register first");
  const std::optional<std::string> behind = host.catch_up_fully();
  const std::unique_ptr<Snapshot> snapshot = host.store().snapshot(Store::Bills::kWith);
  Biller biller(*snapshot, snapshot->closed_months(), call.config);
  std::vector<std::string> missing =
      biller.check_closing(month_named(call.arguments.text(kMonth)), call.now, behind);
  Bill bill = make_bill(*snapshot, call.config, call.query);
  add_all(bill.warnings, biller.warnings);
  if (!missing.empty()) bill.warnings.push_back("there are no records of " + join(missing, ", "));
  bill.missing_records = std::move(missing);
  return bill;
}

Bill close_month(OperationHost& host, const Call& call, bool force) {
  Bill preview = preview_closing(host, call);
  if (!force && !preview.missing_records->empty()) {
    preview.epilogue.refusal = refusal_to_close(preview);
    return preview;
  }
  Store& store = host.store();
  {
    const std::unique_ptr<ClosedMonths> closed = logs_at(store.place())->months(OpenMode::kWrite);
    const std::unique_ptr<Snapshot> snapshot = store.snapshot();
    Biller biller(*snapshot, *closed, call.config);
    const std::chrono::year_month month = month_named(call.arguments.text(kMonth));
    // Check again, because another process may have closed the month meanwhile.
    biller.check_closing(month, call.now, std::nullopt);
    biller.close(month, call.caller.name, call.now);
  }
  Bill bill = make_bill(*store.snapshot(Store::Bills::kWith), call.config, call.query);
  bill.warnings = preview.warnings;
  bill.missing_records = preview.missing_records;
  return bill;
}

}  // namespace gputally
