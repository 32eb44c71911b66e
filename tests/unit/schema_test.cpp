#include "store/sqlite/schema.h"

#include <gtest/gtest.h>

#include "base/error.h"
#include "store/sqlite/journal.h"

namespace gputally {
namespace {

std::vector<Migration> with_step(std::string_view step) {
  std::vector<Migration> steps(migrations().begin(), migrations().end());
  steps.push_back({steps.back().version + 1, step});
  return steps;
}

TEST(Schema, ALaterStepKeepsWhatWasStored) {
  Database database("");
  migrate(database, migrations(), "test");
  database.run("INSERT INTO hosts (cluster, name) VALUES ('', 'n1')");
  const auto steps = with_step("ALTER TABLE hosts ADD COLUMN rack TEXT DEFAULT 'r1'");
  migrate(database, steps, "test");
  EXPECT_EQ(database.value<std::string>("SELECT name || rack FROM hosts"), "n1r1");
  EXPECT_EQ(database.value<std::int64_t>("PRAGMA user_version"), steps.back().version);
  EXPECT_THROW(migrate(database, migrations(), "test"), StoreError);
}

TEST(Schema, AFailedStepChangesNothing) {
  Database database("");
  migrate(database, migrations(), "test");
  EXPECT_THROW(migrate(database, with_step("DROP TABLE hosts; NONSENSE"), "test"), StoreError);
  EXPECT_EQ(database.value<std::int64_t>("SELECT count(*) FROM hosts"), 0);
  EXPECT_EQ(database.value<std::int64_t>("PRAGMA user_version"), migrations().back().version);
}

TEST(Schema, LeavesAnotherProgramsDatabaseAlone) {
  Database database("");
  database.script("CREATE TABLE theirs (x)");
  EXPECT_THROW(migrate(database, migrations(), "test"), StoreError);
}

TEST(Store, TellsNetworkFileSystemsFromLocalOnes) {
  EXPECT_TRUE(is_network_file_system(0x6969));
  EXPECT_TRUE(is_network_file_system(static_cast<std::int32_t>(0xff534d42)));  // CIFS, signed.
  EXPECT_FALSE(is_network_file_system(0xef53));                                // ext4.
}

}  // namespace
}  // namespace gputally
