#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

namespace gputally {

struct Damage {
  enum class Part : std::uint8_t {
    kFile,  // The database's own structure.
    kRecords,
    kLedger,  // Can be derived again.
  };
  Part part = Part::kFile;
  std::string file;
  std::string detail;
};

struct Examination {
  std::string_view file_noun = "file";  // What `files` counts.
  std::int64_t files = 0;
  std::int64_t blocks = 0;
  std::int64_t days = 0;
  std::vector<Damage> damage;

  // Adds the StoreError that `check` throws, if any, to the damage.
  void attempt(Damage::Part part, const std::string& file, const std::string& what,
               const std::function<void()>& check);
};

// Checks a whole store, and writes nothing. A store that cannot be opened counts
// as damaged. The ledger is checked only if its version is `ledger_version`.
Examination examine_store(const std::filesystem::path& place, int ledger_version);

}  // namespace gputally
