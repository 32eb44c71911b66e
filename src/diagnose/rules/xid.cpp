#include "core/xid.h"

#include <algorithm>

#include "diagnose/node_rules.h"
#include "diagnose/wording.h"

namespace gputally {
namespace {

// What it means and what to do, in the order of XidClass.
constexpr auto kMeanings = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"the card fell off the bus",
     "Drain the node and reboot it. If it happens again, reseat or replace the card."},
    {"the card needs a reset",
     "Drain the node, and reset the card with `nvidia-smi --gpu-reset -i INDEX`."},
    {"a double-bit ECC or NVLink error", "Drain the node, and run `dcgmi diag -r 3`."},
    {"its meaning depends on the detail in the kernel's log",
     "Read `dmesg | grep Xid` on the node."},
    {"a fault of the application, and the card stays in service",
     "Run the application under compute-sanitizer. If other jobs fail alike on this card, run "
     "`dcgmi diag -r 3`."},
    {"it needs no action", "Nothing to mend, unless it keeps coming back."},
});

}  // namespace

std::vector<Finding> find_xid(const NodeView& node, const Thresholds& /*limits*/) {
  const Time last = node.inventory.data.value_or(Span{}).to;
  std::vector<Finding> findings;
  for (const Card& card : node.inventory.cards) {
    for (const Fault& fault : card.faults) {
      // Where an error says why the card is out, its bad health is no second finding.
      const auto explains = [&](const Fault& other) {
        return other.xid && other.span.overlaps(fault.span);
      };
      if (!fault.xid && std::ranges::any_of(card.faults, explains)) continue;
      const Span span{fault.span.from, std::max(std::min(fault.span.to, last), fault.span.from)};
      const XidClass kind = fault.xid ? class_of_xid(*fault.xid) : XidClass::kTriage;
      const auto& [meaning, remedy] = kMeanings[static_cast<std::size_t>(kind)];
      Finding finding{.severity = kind == XidClass::kHarmless ? Severity::kInfo : Severity::kFault,
                      .cards = {node.name_of(card.index, {}, span.from)},
                      .span = span,
                      .next_step = std::string(remedy)};
      const std::string name = finding.cards.front().text();
      finding.evidence = fault.xid
                             ? fmt::format("{} reported XID {}: {}.", name, *fault.xid, meaning)
                             : name +
                                   " reported bad health, such as a failed row remapping, or was "
                                   "lost to its driver or BMC.";
      if (!span.empty())
        finding.evidence +=
            fmt::format(" It was out of service for {}{}.", format_length(span.length()),
                        fault.span.to > last ? ", and is not known to be back" : "");

      // A job that an error ends is gone by the sample that shows it.
      std::optional<Stay> stay = node.stay_on(card.index, {span.from - kSecond, span.from});
      if (!stay) stay = node.stay_on(card.index, {span.from - kMinute, span.from + kSecond});
      if (stay && fault.xid)
        std::tie(finding.holder, finding.grade) = std::tie(stay->holder, stay->grade);

      Spans held;
      for (const Stay& other : node.stays_in(span)) {
        if (other.device.gpu == card.index) held.push_back(other.span);
      }
      finding.affected = card_time(kWholeCard, span.length());
      finding.lost = card_time(kWholeCard, total(subtract({span}, unite(std::move(held)))));
      findings.push_back(std::move(finding));
    }
  }
  return findings;
}

}  // namespace gputally
