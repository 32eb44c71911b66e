#include "core/zone.h"

#include <cctz/time_zone.h>

#include "core/error.h"
#include "core/text.h"

namespace gputally {
namespace {

std::optional<cctz::time_zone> fixed_offset(std::string_view name) {
  if (!name.starts_with('+') && !name.starts_with('-')) return std::nullopt;
  std::string digits(name.substr(1));
  std::erase(digits, ':');
  if (!all_digits(digits) || digits.size() > 4) return std::nullopt;
  const std::int64_t clock = to_integer(digits).value_or(0) * (digits.size() <= 2 ? 100 : 1);
  // The ledger is kept in quarter-hours, as every real zone is.
  if (clock > 1400 || clock % 100 >= 60 || clock % 100 % 15 != 0) return std::nullopt;
  const std::chrono::minutes offset{clock / 100 * 60 + clock % 100};
  return cctz::fixed_time_zone(name.front() == '-' ? -offset : offset);
}

}  // namespace

Zone::Zone() : Zone(cctz::utc_time_zone()) {}

Zone::Zone(const cctz::time_zone& zone) : zone_(std::make_shared<cctz::time_zone>(zone)) {}

Zone Zone::local() { return Zone(cctz::local_time_zone()); }

Zone Zone::named(const std::string& name) {
  if (is_one_of(lowercase(name), {"utc", "z"})) return {};
  if (name == "local") return local();
  if (const auto fixed = fixed_offset(name)) return Zone(*fixed);
  cctz::time_zone zone;
  if (name.empty() || !is_letter(name.front()) || !cctz::load_time_zone(name, &zone)) {
    throw UsageError("unknown time zone " + quote(name),
                     "use a name such as UTC or America/Los_Angeles, or an offset in quarter-hours "
                     "such as +05:30");
  }
  return Zone(zone);
}

std::string Zone::name() const { return zone_->name(); }

Zone::Instants Zone::instants(WallTime wall) const {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(wall);
  const auto found = zone_->lookup(cctz::civil_second() + seconds.time_since_epoch().count());
  const Duration fraction = wall - seconds;
  const bool repeated = found.kind == cctz::time_zone::civil_lookup::REPEATED;
  return {found.pre + fraction, (repeated ? found.post : found.pre) + fraction};
}

Time Zone::next(Period period, Time time) const {
  const cctz::civil_second wall = cctz::convert(time, *zone_);
  if (period == Period::kHourly) {
    return floor_to(time, kSecond) - wall.minute() * kMinute - wall.second() * kSecond + kHour;
  }
  const cctz::civil_second start = period == Period::kDaily
                                       ? cctz::civil_second(cctz::civil_day(wall) + 1)
                                       : cctz::civil_second(cctz::civil_month(wall) + 1);
  const Time first = cctz::convert(start, *zone_);
  return first > time ? first : Time{zone_->lookup(start).post};
}

std::string Zone::label(Period period, Time time) const {
  if (period != Period::kHourly)
    return format(period == Period::kDaily ? "%Y-%m-%d" : "%Y-%m", time);
  return format(zone_->lookup(time).offset == 0 ? "%Y-%m-%dT%H:00:00Z" : "%Y-%m-%dT%H:00:00%Ez",
                time);
}

std::string Zone::format(const std::string& pattern, Time time) const {
  return cctz::format(pattern, time, *zone_);
}

}  // namespace gputally
