// Findings for programs: JSON and CSV, with the same fields.

#include "app/findings.h"
#include "app/json.h"

namespace gputally {
namespace {

std::vector<Json> rows_of(const FindingsReport& report, std::size_t most) {
  std::vector<Json> rows;
  for (const Finding& finding :
       std::span(report.findings).first(std::min(most, report.findings.size())))
    rows.push_back(to_json(finding, report.rate));
  return rows;
}

}  // namespace

std::string render_json(const FindingsReport& report, std::size_t most) {
  return to_text({{"findings", rows_of(report, most)}, {"warnings", report.warnings}});
}

std::string render_csv(const FindingsReport& report, std::size_t most) {
  return to_csv(to_json(Finding{}, {}), rows_of(report, most));
}

}  // namespace gputally
