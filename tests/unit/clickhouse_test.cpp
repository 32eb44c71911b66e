#include <gtest/gtest.h>

#include "base/text.h"
#include "store/clickhouse/groups.h"
#include "store/clickhouse/record_rows.h"
#include "store/clickhouse/schema.h"

namespace gputally {
namespace {

using Ids = std::vector<std::int64_t>;

std::vector<ClusterGroup> groups_named(std::initializer_list<std::string> names) {
  std::vector<ClusterGroup> groups;
  for (const std::string& name : names) groups.push_back({{name}, {name}});
  return groups;
}

Derivations all_derived_by(std::int64_t server, std::int64_t rows) {
  Derivations current;
  for (const char* name : {"a", "b", "c", "d"})
    current[name] = {.server = server, .counts = {rows}};
  return current;
}

TEST(ClickHouseTables, ChangeOnlyWithTheFormat) {
  std::string all;
  for (const TableDefinition& table : table_definitions()) {
    all += join(
        {std::string(table.name), table.order, table.partition, table.keeps_greatest.value_or("-")},
        ";");
    for (const TableColumn& column : table.columns) all += column.name + column.type;
  }
  EXPECT_EQ(std::pair(kClusterFormat, fingerprint(all)),
            std::pair(std::int64_t{2}, std::int64_t{5927869684212203358}));
}

TEST(ClickHouseSamples, EveryValueComesBackExactly) {
  for (const Metric metric : {Metric::kSmActive, Metric::kPcieRx}) {
    for (const double value :
         {0.0, -0.0, 0.7312, 1.0 / 3, 123456789.0, -2.5, 1e300, 5e-324, HUGE_VAL}) {
      SampleReading reading;
      reading.set(index_of(metric), value);
      reading.set(index_of(Metric::kUtil), kBlank);
      std::string bytes;
      put_row(bytes, reading);
      const SampleReading back = BinaryRows(bytes).rest<SampleReading>().at(0);
      EXPECT_EQ(std::bit_cast<std::uint64_t>(back.value_of(index_of(metric))),
                std::bit_cast<std::uint64_t>(value));
      EXPECT_TRUE(back.has(index_of(Metric::kUtil)) &&
                  is_blank(back.value_of(index_of(Metric::kUtil))));
      EXPECT_FALSE(back.has(index_of(Metric::kPower)));
    }
  }
}

TEST(ClickHouseSql, ALongListIsSplitAndLosesNoValue) {
  const std::vector<std::string> names(20'000, "it's");
  const std::vector<std::string> parts = among_in_parts("node", names);
  std::size_t values = 0;
  for (const std::string& part : parts) {
    EXPECT_LT(part.size(), 128 * 1024);
    values += split(part, R"('it\x27s')").size() - 1;
  }
  EXPECT_EQ(values, names.size());
}

TEST(AssignGroups, SharesEvenlyAndDoesNotCountTheUnnamed) {
  EXPECT_EQ(assign_groups(groups_named({"", "a", "b", "c", "d"}), {}, {{1, {}}, {2, {}}}),
            (Ids{1, 1, 2, 1, 2}));
  EXPECT_EQ(assign_groups(groups_named({"a"}), {}, {{1, kMinute}}), Ids{0});
}

TEST(AssignGroups, ANewServerGetsOnlySmallGroups) {
  const auto groups = groups_named({"a", "b", "c", "d"});
  const Heartbeats both = {{1, {}}, {2, {}}};
  EXPECT_EQ(assign_groups(groups, all_derived_by(2, 1000), both), (Ids{2, 2, 1, 1}));
  EXPECT_EQ(assign_groups(groups, all_derived_by(2, 100'000'000), both), (Ids{2, 2, 2, 2}));
}

TEST(AssignGroups, ALargeGroupWaitsLongerForItsServer) {
  const auto groups = groups_named({"a"});
  EXPECT_EQ(assign_groups(groups, all_derived_by(2, 1000), {{1, {}}, {2, kMinute}}), Ids{1});
  EXPECT_EQ(assign_groups(groups, all_derived_by(2, 100'000'000), {{1, {}}, {2, kMinute}}), Ids{2});
  EXPECT_EQ(assign_groups(groups, all_derived_by(2, 100'000'000), {{1, {}}, {2, 2 * kHour}}),
            Ids{1});
}

}  // namespace
}  // namespace gputally
