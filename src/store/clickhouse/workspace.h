#pragma once

#include "store/clickhouse/groups.h"
#include "store/clickhouse/publisher.h"
#include "store/clickhouse/record_reader.h"
#include "store/clickhouse/retention.h"

namespace gputally {

// The local store in which one group of clusters is derived. It has that group's ledger and
// records, but only its latest samples. It can be deleted at any time, and is then made again.
class Workspace final : public Upstream {
 public:
  // The workspace is temporary if `folder` is empty. If `basis` is not what it was last time, or
  // the store has lost changes that it had fetched, it starts empty.
  Workspace(Shards& shards, ClusterGroup group, const std::filesystem::path& folder,
            std::int64_t basis);

  Store& store() { return store_; }
  Publisher& publisher() { return publisher_; }

  // Fetches the changes to the records that it lacks, and marks what they make stale.
  void fetch(const std::vector<std::string>& labels);
  // Whether records have been removed since `fetch`. A derivation may then have missed some.
  bool has_been_outdated() { return reader_.value().has_been_outdated(); }
  // A row for each of the group's clusters, with what was derived from what.
  std::vector<DerivationRow> describe();

  // Runs work that downsamples.
  void downsample(const InWorkspace& work);

  void note_change(const LedgerPart& part) override { publisher_.note_change(part); }
  EncodedSamples samples_of(std::span<const std::int64_t> hosts, Span span) override;
  std::vector<Time> days_to_downsample(std::int64_t host, Time before) override;
  void replace_samples(std::int64_t host, Time day, std::vector<Samples> means) override;

 private:
  // By cluster, and by the hour in which they were made.
  using Tallies = std::map<std::pair<std::string, std::int64_t>, ChangeTally>;

  Store open(const std::filesystem::path& folder, std::int64_t basis);
  [[nodiscard]] std::string is_input() const;
  Tallies stored_tallies();
  static Tallies fetched_tallies(Database& database);
  std::vector<ChangeRow> take_new_changes();
  void move_horizon(const std::vector<ChangeRow>& changes);
  void apply_removal(const ChangeRow& change);
  void fetch_records(const std::string& condition, Span span, RecordLoader& loader);
  std::pair<std::string, std::string> name_of(std::int64_t host);
  const EncodedSamples& older_day(std::int64_t host, Time day, Time end);

  Shards& shards_;
  ClusterGroup group_;
  Store store_;
  Database& db_;
  Publisher publisher_;
  Time horizon_;  // It has the samples from this hour on.
  std::optional<RecordReader> reader_;
  std::optional<RetentionPass> retention_;

  // The days before the horizon that were read lately, by host.
  std::map<std::pair<std::int64_t, Time>, EncodedSamples> older_;
  std::size_t older_bytes_ = 0;
};

}  // namespace gputally
