// Our jobs, cards, outages and signals tables.

#include "core/catalogue.h"
#include "core/hostlist.h"
#include "core/text.h"
#include "formats/format.h"
#include "formats/tables/fields.h"

namespace gputally {
namespace {

bool is_jobs(const Header& h) { return h.has("job") && h.has("start"); }
bool is_signals(const Header& h) { return h.has("time") && h.has("name") && h.has("value"); }
bool is_outages(const Header& h) {
  return h.has("node") && h.has("from") && h.find({"state", "reason"});
}
bool is_cards(const Header& h) {
  // With any of these it is a table of jobs or samples that needs --map.
  return h.has("node") && h.find({"gpus", "gpu", "uuid"}) &&
         !h.find({"job", "job_id", "jobid", "start", "end", "time", "timestamp", "util", "user"});
}
bool is_table(const Header& h) {
  return is_jobs(h) || is_signals(h) || is_outages(h) || is_cards(h);
}

std::optional<CsvLayout> find_layout(const Head& head, const ReadOptions& options) {
  auto layout = find_csv_header(head, options, is_table);
  return layout ? layout : layout_from_columns(head, options, is_table);
}

void add_job(Reading& reading, JobRecord job) {
  job.unit = lowercase(job.unit);
  if (!is_one_of(job.unit, {"", kUnitDevice, kUnitShard, kUnitMps})) {
    throw BadValue("unit is " + quote(job.unit) + ", expected device, shard, mps or nothing",
                   "leave it empty for whole cards");
  }
  if (!job.mig_profile.empty() && mig_profile_in(job.mig_profile).empty()) {
    throw BadValue("mig_profile is " + quote(job.mig_profile), "write it as in 3g.20gb");
  }
  if (job.start && !job.gpus && !job.gpu && job.uuid.empty() && job.mig_profile.empty()) {
    throw BadValue("job " + quote(job.job) + " has neither gpus nor gpu",
                   "give a count in gpus, 0 for a job with none");
  }
  reading.add(std::move(job));
}

void add_outage(Reading& reading, OutageRecord outage) {
  if (!outage.from) throw BadValue("the outage has no start", "give it in the column from");
  outage.state = column_key(outage.state);
  if (is_one_of(outage.state, {"down", "failed", "fault"})) outage.state = kFaulty;
  if (is_one_of(outage.state, {"drain", "cordoned", "maintenance", "maint"}))
    outage.state = kDrained;
  if (std::ranges::count(kOutageCauses, outage.state) == 0 && outage.state != kReservedState) {
    if (!outage.state.empty())
      reading.warn(
          "some states are not faulty, drained, not_onboarded or reserved, and count as "
          "unexplained");
    if (outage.reason.empty()) outage.reason = outage.state;
    outage.state = kUnexplained;
  }
  reading.add(std::move(outage));
}

void add_card(Reading& reading, CardRecord card) {
  if (!card.gpus && !card.gpu && card.uuid.empty() && !card.observed) {
    throw BadValue("node " + quote(card.node) + " has neither gpus nor gpu",
                   "give a count in gpus, 0 for a node with none");
  }
  reading.add(std::move(card));
}

void add_signal(Reading& reading, SignalRecord signal) {
  if (!signal.time || signal.name.empty())
    throw BadValue("the signal has no time or no name", "give every row both");
  reading.add(std::move(signal));
}

// A row may stand for several: `gpu` may be a list such as 0-3, and `node` a host list.
template <class Record>
void read_rows(Reading& reading, CsvRows& rows, void (*add)(Reading&, Record)) {
  std::vector<std::optional<std::size_t>> positions;
  while (rows.next()) {
    if (rows.after_header()) positions = find_columns<Record>(reading, rows.header());
    reading.row([&] {
      std::vector<std::string> cells = rows.cells();
      const auto gpu = rows.header().find({"gpu"});
      const std::string_view list = rows.cell(gpu);
      const bool several = !list.empty() && is_digit(list.front()) &&
                           list.find_first_of(",-") != std::string_view::npos;
      for (const int index : several ? expand_indexes(list) : std::vector<int>{0}) {
        if (gpu && several) cells[*gpu] = std::to_string(index);
        auto record = parse_record<Record>(reading, cells, positions);
        if (std::is_same_v<Record, JobRecord> || record.node.empty()) {
          add(reading, std::move(record));
          continue;
        }
        for (std::string& host : expand_hosts(record.node)) {
          record.node = std::move(host);
          add(reading, record);
        }
      }
    });
  }
}

void check_jobs_header(const Header& header) {
  if (!header.has("end"))
    throw Error("the jobs table has no column end", "add it, or name yours with --map end=NAME");
  if (!header.find({"gpus", "gpu", "uuid", "mig_profile"})) {
    throw Error("the jobs table has no column gpus or gpu",
                "add one, or name yours with --map gpus=NAME");
  }
}

void read(Reading& reading) {
  const CsvLayout layout = find_layout(reading.input.head(), reading.options).value();
  const Header& header = layout.header;
  const auto read_as = [&](HeaderTest fits, auto add) {
    CsvRows rows(reading, layout, fits);
    if (fits == is_jobs) check_jobs_header(header);
    read_rows(reading, rows, add);
  };
  if (is_jobs(header)) {
    read_as(is_jobs, add_job);
  } else if (is_signals(header)) {
    read_as(is_signals, add_signal);
  } else if (is_outages(header) && !header.has("gpus")) {
    read_as(is_outages, add_outage);
  } else {
    read_as(is_cards, add_card);
  }
}

bool recognizes(const Head& head, const ReadOptions& options) {
  return find_layout(head, options).has_value();
}

}  // namespace

const Format kRecordTables{"table", recognizes, read};

}  // namespace gputally
