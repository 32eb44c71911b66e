#include <fmt/format.h>

#include "base/text.h"
#include "derive/state.h"
#include "features/store/operations.h"
#include "store/examine.h"

namespace gputally {
namespace {

constexpr std::array<std::string_view, 3> kPartNames = {"file", "records", "ledger"};
constexpr std::size_t kMostDamageShown = 20;

struct StoreCheck : Examination {
  Epilogue epilogue;
};

std::string remedy_for(const Examination& examination) {
  const auto has = [&](Damage::Part part) {
    return std::ranges::count(examination.damage, part, &Damage::part) > 0;
  };
  if (examination.damage.empty()) return "";
  if (examination.files == 0) return "Restore a backup, or import the inputs into a new store.";
  if (!has(Damage::Part::kFile) && !has(Damage::Part::kRecords))
    return "The records are whole: `gputally store rebuild` mends the rest.";
  return "Restore a backup; or save what can be read with `gputally store rebuild --into FOLDER`, "
         "and import the inputs there again.";
}

std::string render_table(const StoreCheck& examination, const View& view) {
  Screen screen(view.colour);
  if (examination.damage.empty())
    screen.add(fmt::format("The store is whole: {}, {} of records, and {} whose sums agree.",
                           count_of(examination.files, examination.file_noun),
                           count_of(examination.blocks, "block"),
                           count_of(examination.days, "day")));
  for (const Damage& damage :
       std::span(examination.damage).first(std::min(kMostDamageShown, examination.damage.size())))
    screen.add_paragraph(damage.file + ": ", damage.detail, kAlarm);
  if (examination.damage.size() > kMostDamageShown)
    screen.add(fmt::format("and {} more; --format json has all",
                           examination.damage.size() - kMostDamageShown));
  if (!examination.damage.empty()) screen.add_paragraph("", remedy_for(examination));
  return screen.text();
}

void add_fields(Fields& out, const StoreCheck& check, const View& /*view*/) {
  out.add({{"whole", check.damage.empty()},
           {"files", check.files},
           {"blocks", check.blocks},
           {"days", check.days}});
  out.list("damage", check.damage, [](Fields& row, const Damage& one) {
    row.add({{"file", one.file}, {"part", choice(one.part, kPartNames)}, {"detail", one.detail}});
  });
  out.add("remedy", or_null(remedy_for(check)));
}

Act<StoreCheck> prepare_check(const Call& call) {
  return [&call](OperationHost& /*host*/) {
    StoreCheck check{examine_store(call.config.store, kLedgerVersion)};
    check.epilogue.failed = !check.damage.empty();
    return check;
  };
}

}  // namespace

Operation check_operation() {
  return acting<StoreCheck>(
      prepare_check,
      {
          .command = "store check",
          .summary = "Read all of the store, and say what is damaged",
          .help = "It exits with 1 if anything is damaged.\n\nExample:\n  gputally store check",
      });
}

}  // namespace gputally
