// Slices are most of the ledger. Packed a field at a time, they take a fraction of the room.

#include <numeric>
#include <utility>

#include "diagnose/profile.h"
#include "store/archive.h"
#include "store/integer_lists.h"

namespace gputally {
namespace {

// A column has multiples of its step. Blank is 0, so what is not negative moves up by one.
void put_gauge(std::string& out, const std::vector<Slice>& slices, Gauge gauge) {
  const auto is_kept = [&](const Slice& slice) { return std::abs(slice.*gauge) < kGreatestPacked; };
  std::vector<std::int64_t> units(slices.size());
  std::int64_t step = 0;
  for (std::size_t at = 0; at < slices.size(); ++at) {
    if (is_kept(slices[at])) units[at] = std::llround(slices[at].*gauge * kPackedPrecision);
    if (step == 0 || units[at] % step != 0) step = std::gcd(step, units[at]);
  }
  step = std::max<std::int64_t>(step, 1);
  Integers column(slices.size());
  for (std::size_t at = 0; at < slices.size(); ++at) {
    if (is_kept(slices[at]))
      column[at] = static_cast<std::uint64_t>(units[at] / step + (units[at] >= 0 ? 1 : 0));
  }
  put_signed(out, step);
  put_integers(out, column);
}

void take_gauge(std::string_view& in, std::vector<Slice>& slices, Gauge gauge) {
  const auto step = static_cast<std::uint64_t>(take_signed(in));
  const Integers column = take_integers(in, slices.size());
  for (std::size_t at = 0; at < slices.size(); ++at) {
    const std::uint64_t units = (column[at] - (as_signed(column[at]) > 0 ? 1 : 0)) * step;
    slices[at].*gauge =
        column[at] == 0 ? kBlank : static_cast<double>(as_signed(units)) / kPackedPrecision;
  }
}

}  // namespace

void pack_into(std::string& out, const std::vector<Slice>& slices) {
  put_unsigned(out, slices.size());
  Time reached;
  for (const Slice& slice : slices) {
    pack_into(out, slice.span.from - std::exchange(reached, slice.span.to));
    pack_into(out, slice.span.length());
    pack_into(out, slice.claimed);
    pack_into(out, slice.sm_only);
  }
  for (const Gauge gauge : kGauges) put_gauge(out, slices, gauge);
}

void unpack_from(std::string_view& in, std::vector<Slice>& slices) {
  const __uint128_t count = take_unsigned(in);
  if (count > in.size()) throw_damaged_blob();
  slices.resize(static_cast<std::size_t>(count));
  Time reached;
  for (Slice& slice : slices) {
    Duration gap{};
    Duration length{};
    unpack_from(in, gap);
    unpack_from(in, length);
    slice.span = {reached + gap, reached + gap + length};
    reached = slice.span.to;
    unpack_from(in, slice.claimed);
    unpack_from(in, slice.sm_only);
  }
  for (const Gauge gauge : kGauges) take_gauge(in, slices, gauge);
}

}  // namespace gputally
