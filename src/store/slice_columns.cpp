#include "core/rounding.h"
#include "diagnose/profile.h"
#include "store/archive.h"
#include "store/columns.h"

namespace gputally {
namespace {

// A column has multiples of its step. Blank is 0, so what is not negative moves up by one.
void put_gauge(BitWriter& out, const std::vector<Slice>& slices, Gauge gauge) {
  const auto is_kept = [&](const Slice& slice) { return std::abs(slice.*gauge) < kGreatestPacked; };
  std::vector<std::int64_t> units(slices.size());
  std::ranges::transform(slices, units.begin(), [&](const Slice& slice) {
    return is_kept(slice) ? nearest_integer(slice.*gauge * kPackedPrecision) : 0;
  });
  out.put_signed(take_out_factor(units));
  put_column(out, slices, [&, next = units.data()](const Slice& slice) mutable {
    const std::int64_t steps = *next++;
    return steps + (is_kept(slice) && steps >= 0 ? 1 : 0);
  });
}

void take_gauge(BitReader& in, std::vector<Slice>& slices, Gauge gauge) {
  const std::int64_t step = in.take_signed();
  take_column(in, slices, [&](Slice& slice, std::int64_t number) {
    const std::int64_t units = (number - (number > 0 ? 1 : 0)) * step;
    slice.*gauge = number == 0 ? kBlank : static_cast<double>(units) / kPackedPrecision;
  });
}

// Most slices end on the grid of their usual length. The rest are told from their start.
constexpr Duration kGrid = 5 * kMinute;
Time next_on_grid(Time time) { return floor_to(time, kGrid) + kGrid; }

}  // namespace

void pack_into(std::string& out, const std::vector<Slice>& slices) {
  BitWriter bits;
  bits.put_number(slices.size());
  put_column(bits, slices, [reached = Time{}](const Slice& slice) mutable {
    return (slice.span.from - std::exchange(reached, slice.span.to)).count();
  });
  put_column(bits, slices, [](const Slice& slice) {
    return slice.span.to == next_on_grid(slice.span.from) ? -1 : slice.span.length().count();
  });
  put_column(bits, slices, [](const Slice& slice) { return slice.claimed; });
  put_column(bits, slices, [](const Slice& slice) { return slice.sm_only; });
  for (const Gauge gauge : kGauges) put_gauge(bits, slices, gauge);
  put_bits(out, bits);
}

void unpack_from(std::string_view& in, std::vector<Slice>& slices) {
  BitReader bits = take_bits(in);
  slices.resize(bits.take_count(kMostRows));
  take_column(bits, slices,
              [](Slice& slice, std::int64_t gap) { slice.span.from = Time{Duration{gap}}; });
  take_column(bits, slices, [reached = Time{}](Slice& slice, std::int64_t length) mutable {
    slice.span.from += reached.time_since_epoch();
    reached = slice.span.to =
        length < 0 ? next_on_grid(slice.span.from) : slice.span.from + Duration{length};
  });
  take_column(bits, slices, [](Slice& slice, std::int64_t share) { slice.claimed = share; });
  take_column(bits, slices, [](Slice& slice, std::int64_t flag) { slice.sm_only = flag != 0; });
  for (const Gauge gauge : kGauges) take_gauge(bits, slices, gauge);
}

}  // namespace gputally
