#include "app/upkeep.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <functional>
#include <memory>
#include <span>
#include <string_view>

#include "app/console.h"
#include "app/importer.h"
#include "app/json.h"
#include "app/screen.h"
#include "app/shared_store.h"
#include "app/simulation.h"
#include "connect/files.h"
#include "core/error.h"
#include "core/text.h"
#include "store/copy.h"
#include "store/settle.h"

namespace gputally {

namespace fs = std::filesystem;

namespace {

constexpr std::array<std::string_view, 3> kPartNames = {"file", "records", "ledger"};
constexpr std::size_t kMostShown = 20;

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

void sync(const fs::path& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (file.number() < 0 || fsync(file.number()) != 0)
    throw Error(path.string() + ": " + system_reason(), "check its disk");
}

void copy_simulated_mark(const fs::path& from, const fs::path& to) {
  if (std::error_code unknown; fs::exists(from / kSimulatedMark, unknown))
    FileWriter(to / kSimulatedMark).finish();
}

// `fill` works in a folder beside it, which takes its name at the end.
void make_whole(const fs::path& given, const fs::path& source,
                const std::function<void(const fs::path&)>& fill) {
  fs::path folder = fs::absolute(given).lexically_normal();
  if (!folder.has_filename()) folder = folder.parent_path();
  std::error_code error;
  if (fs::exists(folder, error) &&
      !(fs::is_directory(folder, error) && fs::is_empty(folder, error)))
    throw Error(given.string() + ": it is there already", "name a new folder");
  const fs::path partial = fs::path(folder).concat(fmt::format(".partial-{}", getpid()));
  try {
    fs::create_directories(partial);
    fs::permissions(partial, fs::status(source).permissions() | fs::perms::owner_all);
    fill(partial);
    copy_simulated_mark(source, partial);
    std::ranges::for_each(entries_of(partial), sync);
    sync(partial);
    fs::rename(partial, folder);
    sync(folder.parent_path());
  } catch (const fs::filesystem_error& fault) {
    fs::remove_all(partial, error);
    throw Error(given.string() + ": " + fault.code().message(),
                "name a new folder, in one that you may write to");
  } catch (const Error&) {
    fs::remove_all(partial, error);
    throw;
  }
}

// Where either is on a cluster, the records go across and the ledger is derived from them.
std::int64_t copy_across(Store& store, const Config& config, const fs::path& place,
                         IfDamaged if_damaged) {
  std::int64_t left_out = 0;
  const auto fill = [&](const fs::path& into) {
    Store copy = open_or_make(into);
    const auto refuse_if_used = [&] {
      if (has_records(copy))
        throw Error(into.string() + ": it has records already", "name a new database");
    };
    refuse_if_used();
    if (const auto missing = seal_live_records(store)) throw Error(*missing, "run this again");
    const Lock lock = copy.lock();
    refuse_if_used();
    copy_inbox(store.folder(), copy.folder());
    left_out = copy_records(store, copy, if_damaged);
    copy_simulated_mark(store.folder(), copy.folder());
    settle_store(copy, config);
  };
  is_on_cluster(place) ? fill(place) : make_whole(place, store.folder(), fill);
  return left_out;
}

}  // namespace

Examination check_store(const fs::path& place) {
  try {
    Store store(place, Store::IfAbsent::kFail);
    return examine_store(store);
  } catch (const DamagedStore& error) {
    return {.damage = {{Damage::Part::kFile, "gputally.db", error.what()}}};
  }
}

void copy_to(Store& store, const Config& config, const fs::path& place) {
  if (is_on_cluster(store.place()) || is_on_cluster(place)) {
    copy_across(store, config, place, IfDamaged::kThrow);
  } else {
    make_whole(place, store.folder(), [&](const fs::path& partial) { copy_store(store, partial); });
  }
}

void rebuild(Store& store, const Config& config) {
  const Lock lock = store.lock();
  ProgressBar bar("balancing the books");
  settle_afresh(store.database(), config.ledger, config.rules,
                [&](double fraction) { bar.show(fraction); });
}

std::vector<std::string> rebuild_into(Store& store, const Config& config, const fs::path& place) {
  std::vector<std::string> losses;
  if (is_on_cluster(store.place()) || is_on_cluster(place)) {
    if (const std::int64_t count = copy_across(store, config, place, IfDamaged::kLeaveOut);
        count > 0)
      losses.push_back(count_of(count, "card-hour") + " could not be read");
    return losses;
  }
  const Lock lock = lock_file(store.folder() / "write.lock", IfTaken::kWait);
  make_whole(place, store.folder(), [&](const fs::path& partial) {
    losses = salvage_store(store, partial);
    Store fresh(partial, Store::IfAbsent::kFail);
    rebuild(fresh, config);
  });
  return losses;
}

std::string render_table(const Examination& examination, bool colour) {
  Screen screen(colour);
  if (examination.damage.empty())
    screen.add(fmt::format("The store is whole: {}, {} of records, and {} whose sums agree.",
                           count_of(examination.files, "file"),
                           count_of(examination.blocks, "block"),
                           count_of(examination.days, "day")));
  for (const Damage& damage :
       std::span(examination.damage).first(std::min(kMostShown, examination.damage.size())))
    screen.add_paragraph(damage.file + ": ", damage.detail, kAlarm);
  if (examination.damage.size() > kMostShown)
    screen.add(
        fmt::format("and {} more; --format json has all", examination.damage.size() - kMostShown));
  if (!examination.damage.empty()) screen.add_paragraph("", remedy_for(examination));
  return screen.text();
}

std::string render_json(const Examination& examination) {
  Json damage = Json::array();
  for (const Damage& one : examination.damage)
    damage.push_back({{"file", one.file},
                      {"part", kPartNames[static_cast<std::size_t>(one.part)]},
                      {"detail", one.detail}});
  return to_text({{"whole", damage.empty()},
                  {"files", examination.files},
                  {"blocks", examination.blocks},
                  {"days", examination.days},
                  {"damage", damage},
                  {"remedy", or_null(remedy_for(examination))}});
}

}  // namespace gputally
