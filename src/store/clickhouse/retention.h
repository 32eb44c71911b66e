#pragma once

#include "store/clickhouse/record_reader.h"
#include "store/clickhouse/record_writer.h"

namespace gputally {

// Replaces old samples of some clusters by their means. The means are an import of their own, and
// its changes list the inserts that they stand for. So a reader gets either the samples or the
// means, and a sample that arrives meanwhile stays.
class RetentionPass {
 public:
  RetentionPass(Shards& shards, std::vector<std::string> clusters);

  // The samples must be read through this.
  RecordReader& reader() { return reader_; }
  std::vector<Time> days_to_downsample(const std::string& cluster, const std::string& node,
                                       Time before);
  void add_means(const std::string& cluster, const std::string& node, Time day,
                 std::vector<Samples> means);
  // Does nothing if another process has removed or replaced records meanwhile.
  void commit();

 private:
  using Key = std::pair<std::string, Time>;  // A cluster and a day.

  void find_samples(Time before);
  bool erase_leftovers(const std::string& is_raw);
  void erase_replaced(const ChangeRow& change);

  Shards& shards_;
  std::vector<std::string> clusters_;
  RecordReader reader_;
  SentRows sent_;
  RecordWriter writer_;
  std::int64_t import_ = -new_stamp();
  std::optional<std::map<std::pair<std::string, std::string>, std::vector<Time>>>
      days_;  // By host.
  std::map<Key, std::vector<std::int64_t>> inserts_;
  std::map<Key, std::set<std::string>> replaced_nodes_;
};

}  // namespace gputally
