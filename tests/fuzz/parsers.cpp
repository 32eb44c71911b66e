// A libFuzzer target for each of our parsers. FUZZ_TARGET picks one, and without it they are
// listed. A parser may throw Error. Anything else is a fault.

#include <cstdint>
#include <cstdlib>
#include <functional>
#include <iostream>
#include <map>
#include <string>

#include "base/files.h"
#include "base/hostlist.h"
#include "base/text.h"
#include "config/register_file.h"
#include "features/command_reply.h"
#include "formats/format.h"
#include "formats/kubernetes/pod_resources.h"
#include "formats/linux/cgroup.h"
#include "formats/nccl_ras.h"
#include "formats/read.h"
#include "formats/redfish.h"
#include "formats/tables/batch_json.h"
#include "formats/telemetry/bulk_series.h"
#include "formats/telemetry/remote_write.h"
#include "formats/training/posted_signals.h"
#include "net/oidc.h"
#include "store/clickhouse/format_1.h"
#include "store/clickhouse/ledger_rows.h"
#include "store/clickhouse/record_rows.h"
#include "store/codec/binary.h"
#include "store/codec/block.h"
#include "store/place.h"

namespace gputally {
namespace {

// Returns whether the input was of its kind, and so is worth building on.
using Target = std::function<bool(const std::string&)>;

constexpr Time kNow = kEarliestPlausible + 9000 * kDay;

bool read_as(const Format& format, const std::string& text) {
  Batch batch;
  BatchSink sink(batch);
  // Undated samples take other paths with these flags than without.
  const ReadOptions options =
      text.size() % 2 == 0
          ? ReadOptions{}
          : ReadOptions{.node = "n1", .job = "1", .start = kNow, .interval = kSecond};
  MemoryReading memory("input", options, sink, text);
  const Head& head = memory.reading().input.head();
  if (head.binary || !format.recognizes(head, options)) return false;
  format.read(memory.reading());
  memory.finish();
  return true;
}

void push(const std::vector<PushedSeries>& series) {
  Batch batch;
  BatchSink sink(batch);
  add_pushed(series, "", sink);
}

void read_bmc(const std::string& text) {
  Batch batch;
  BatchSink sink(batch);
  MemoryReading memory("input", {.start = kNow}, sink);
  const Value tree = parse_json(text);
  read_redfish(memory.reading(), [&](const std::string& path) { return tree[path]; }, "n1");
}

void read_block(const std::string& bytes) {
  Columns columns;
  decode_block(with_checksum(bytes), columns, with_checksum(bytes.substr(bytes.size() / 2)));
}

void read_parcel(const std::string& bytes) {
  Database database("");
  database.script("CREATE TABLE t (a PRIMARY KEY, b)");
  apply_parcel(database, compress(bytes), [](const std::string&) { return true; });
}

// The first byte chooses the table.
void read_answer(const std::string& bytes) {
  if (bytes.empty()) return;
  BinaryRows answer(bytes.substr(1));
  switch (bytes.front() & 3) {
    case 0: answer.rest<RecordRow<JobRecord>>(); break;
    case 1: answer.rest<ChangeRow>(); break;
    case 2: answer.rest<EntryRow>(); break;
    default: answer.rest<DerivationRow>();
  }
}

std::map<std::string, Target> all_targets() {
  using Text = const std::string&;
  const std::map<std::string, std::function<void(Text)>> parsers = {
      {"block", read_block},
      {"clickhouse-answer", read_answer},
      {"cgroup", [](Text text) { parse_cgroup(text); }},
      {"cluster-address", [](Text text) { cluster_address("clickhouse://" + text); }},
      {"nccl-ras", [](Text text) { stopped_ranks_in(text); }},
      {"duration", [](Text text) { parse_duration(text); }},

      {"host-list", [](Text text) { expand_hosts(text); }},
      {"id-token",
       [](Text text) { person_in_claims(text, {.issuer = "i", .client_id = "c"}, kNow); }},
      {"command-reply", [](Text text) { decode_reply(text); }},
      {"parcel", read_parcel},
      {"pod-resources", [](Text text) { parse_pod_resources(text); }},
      {"posted-batches", [](Text text) { decode_batches(text); }},
      {"posted-signals", [](Text text) { parse_posted_signals(text, kNow); }},
      {"redfish", read_bmc},
      {"register", [](Text text) { parse_register(text, "input", Zone()); }},
      {"remote-read",
       [](Text text) {
         take_read_frames(text, [](PushedSeries series) { push({std::move(series)}); });
       }},
      {"exported-lines",
       [](Text text) {
         take_exported_lines(text, [](PushedSeries series) { push({std::move(series)}); });
       }},
      {"remote-write-1", [](Text text) { push(decode_write(text, WriteVersion::kOne).series); }},
      {"remote-write-2", [](Text text) { push(decode_write(text, WriteVersion::kTwo).series); }},
      {"scrape", [](Text text) { push(parse_scrape(text, kNow)); }},
      {"series-key", [](Text text) { series_from(text); }},
      {"time", [](Text text) { TimeParser(Zone()).parse(text); }}};
  std::map<std::string, Target> targets;
  for (const auto& [name, parse] : parsers) {
    targets[name] = [call = parse](Text text) {
      call(text);
      return true;
    };
  }
  for (const Format* format : all_formats()) {
    std::string name = join(std::vector<std::string>{"format", lowercase(format->name)}, " ");
    while (targets.contains(name)) name += "+";
    targets[name] = [format](Text text) { return read_as(*format, text); };
  }
  return targets;
}

Target chosen_target() {
  std::map<std::string, Target> targets = all_targets();
  if (const auto found = targets.find(from_environment("FUZZ_TARGET")); found != targets.end())
    return found->second;
  for (const auto& [name, target] : targets) std::cout << name << '\n';
  std::cout.flush();
  std::_Exit(EXIT_SUCCESS);
}

}  // namespace
}  // namespace gputally

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  static const gputally::Target kTarget = gputally::chosen_target();
  try {
    return kTarget({bytes, bytes + size}) ? 0 : -1;
  } catch (const gputally::Error&) {
    return 0;
  }
}
