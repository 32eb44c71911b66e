#include "ledger/tally.h"

#include <algorithm>
#include <numeric>
#include <tuple>
#include <unordered_set>
#include <utility>

#include "base/error.h"
#include "base/hostlist.h"
#include "base/text.h"

namespace gputally {
namespace {

using Buckets = std::map<std::size_t, Totals>;

// HashCell and SameCell ignore a cell's buckets.
struct HashCell {
  std::size_t operator()(const Cell* cell) const {
    return hash_of(cell->values) + std::hash<std::string>{}(cell->cluster);
  }
};

struct SameCell {
  bool operator()(const Cell* a, const Cell* b) const {
    return std::tie(a->tenure, a->values, a->cluster) == std::tie(b->tenure, b->values, b->cluster);
  }
};

class Tallier {
 public:
  Tallier(Ledger& ledger, const std::vector<Time>& edges, const std::vector<const Key*>& keys,
          const OwnersAndRates& terms, Unallocated unallocated, const TallyScope& scope)
      : ledger_(ledger),
        edges_(edges),
        keys_(keys),
        terms_(terms),
        unallocated_(unallocated),
        scope_(scope),
        range_{edges.front(), edges.back()},
        job_key_(
            static_cast<std::size_t>(std::ranges::find(keys, &key_named("job")) - keys.begin())) {
    if (scope.take_finished && job_key_ < keys.size()) job_days_ = ledger.job_days(range_);
  }

  Tally run() && {
    add_inventory();
    for (const Span era : terms_.eras_in(range_)) add_era(era);
    return std::move(tally_);
  }

 private:
  // Where a line's entries go, and at what price.
  struct Posting {
    Buckets* own = nullptr;
    Buckets* unheld = nullptr;
    std::optional<Price> price;
  };

  void add_era(Span era) {
    const Span quarters{ceil_to(era.from, kQuarter), floor_to(era.to, kQuarter)};
    if (quarters.from > quarters.to) {
      add_entries(era, Detail::kExact);
    } else {
      add_entries({era.from, quarters.from}, Detail::kExact);
      add_quarters(quarters);
      add_entries({quarters.to, era.to}, Detail::kExact);
    }
  }

  Posting posting_of(const Line& line, Time time) {
    if (line.tenure == Tenure::kUnheld) return {&cell_of(line)};
    Posting posting{
        .unheld = line.tenure == Tenure::kHeld ? &cell_of({.place = line.place}) : nullptr,
        .price =
            terms_.rates.price_of({line.place.cluster, pool_of(line), line.place.gpu_model}, time)};
    if (terms_.changes_holders()) {
      assigned_ = line;
      terms_.assign(line.place.cluster, assigned_.holder, time);
    }
    posting.own = &cell_of(terms_.changes_holders() ? assigned_ : line);
    return posting;
  }
  Buckets& cell_of(const Line& line) {
    probe_.cluster = line.place.cluster;
    probe_.tenure = line.tenure;
    probe_.values.clear();
    const bool nameless = line.tenure == Tenure::kUnheld || (scope_.holder && scope_.holder(line));
    const bool elsewhere = scope_.place && scope_.place(line);
    for (const Key* key : keys_) {
      const bool has_value = key->value != nullptr && !(key->of_holder && nameless) &&
                             !(key->is_of_node() && elsewhere);
      std::string& value = probe_.values.emplace_back(has_value ? key->value(line) : "");
      if (has_value && value.empty()) value = kUnknownName;
    }
    auto found = cells_.find(&probe_);
    if (found == cells_.end()) found = cells_.insert(&tally_.emplace_back(probe_)).first;
    return (*found)->buckets;
  }

  void check_sums(std::size_t count) const {
    if (count > scope_.most_sums)
      throw UsageError(
          "its keys and periods make more than the limit of " +
              count_of(static_cast<std::int64_t>(scope_.most_sums), "group"),
          "shorten the range with --from and --to, group by day or month, or by fewer keys");
  }

  Totals& sum_in(Buckets& cell, std::size_t bucket) {
    const auto [found, is_new] = cell.try_emplace(bucket);
    if (is_new && cell.size() > 1) check_sums(++sums_);
    return found->second;
  }

  [[nodiscard]] std::size_t bucket_at(Time time) const {
    return static_cast<std::size_t>(std::ranges::upper_bound(edges_, std::max(time, range_.from)) -
                                    edges_.begin()) -
           1;
  }

  void for_each_bucket(Span span, auto&& visit) const {
    for (std::size_t at = bucket_at(span.from); !span.empty() && edges_[at] < span.to; ++at) {
      visit(at, span.within({edges_[at], edges_[at + 1]}).length());
    }
  }

  // GPUs by cell, cause of outage and span. Most GPUs of a cell have the same span, so they are
  // summed first, and each span is split into buckets only once.
  using Counted = std::map<std::tuple<Buckets*, std::optional<std::size_t>, Span>, Share>;

  static void count_cards(Counted& counted, Buckets* cell, const AlikeCards& cards, Span span,
                          Share share) {
    for (const Span part : touching(cards.installed, span))
      counted[{cell, std::nullopt, part.within(span)}] += share;
    for (std::size_t cause = 0; cause < kOutageCauses.size(); ++cause) {
      for (const Span part : touching(cards.outages[cause], span))
        counted[{cell, cause, part.within(span)}] += share;
    }
  }

  void count_node(Counted& counted, const Outline& node, bool by_card) {
    for (const AlikeCards& cards : node.cards) {
      const int at_once = by_card ? 1 : cards.count;
      for (Span span = range_; !span.empty(); span = {span.to, range_.to}) {
        const auto change =
            std::ranges::upper_bound(cards.models, span.from, {}, &ModelSince::quarter);
        if (change != cards.models.end()) span.to = std::min(span.to, change->quarter);
        const auto move = std::ranges::upper_bound(node.pools, span.from, {}, &PoolSince::quarter);
        if (move != node.pools.end()) span.to = std::min(span.to, move->quarter);
        for (int done = 0; done < cards.count; done += at_once) {
          Buckets* cell = &cell_of(
              {.place = {node.cluster, node.node, cards.first + done,
                         model_at(cards.models, span.from), pool_at(node.pools, span.from)}});
          count_cards(counted, cell, cards, span, at_once * kWholeCard);
        }
      }
    }
  }

  void add_inventory() {
    const bool by_card = std::ranges::count(keys_, &key_named("card")) > 0;
    Counted counted;
    for (const Outline& node : ledger_.outlines()) count_node(counted, node, by_card);
    // Most requests that are too large show it in the inventory alone. Refuse them before
    // allocating.
    std::map<Buckets*, std::size_t> longest;
    for (const auto& [key, share] : counted) {
      const auto& [cell, cause, span] = key;
      longest[cell] =
          std::max(longest[cell], bucket_at(span.to - Duration{1}) - bucket_at(span.from));
    }
    std::size_t least = 0;
    for (const auto& [cell, buckets] : longest) check_sums(least += buckets);
    for (const auto& [key, share] : counted) {
      const auto& [cell, cause, span] = key;
      for_each_bucket(span, [&](std::size_t bucket, Duration length) {
        Totals& totals = sum_in(*cell, bucket);
        (cause ? totals.unavailable_by_cause[*cause] : totals.installed) +=
            card_time(share, length);
      });
    }
  }

  // The coarsest lines that tell apart all that the keys and the register do.
  [[nodiscard]] Detail line_detail() const {
    Detail detail = Detail::kProjects;
    if (terms_.owners) detail = terms_.owners->reads_job_names() ? Detail::kJobs : Detail::kRollup;
    for (const Key* key : keys_) detail = std::max(detail, key->detail);
    return detail;
  }

  // A day that lies wholly in one bucket needs only its daily sums, not its quarter-hour entries.
  void add_quarters(Span quarters) {
    Time reached = quarters.from;
    for_each_bucket(quarters, [&](std::size_t at, Duration) {
      const Span bucket = quarters.within({edges_[at], edges_[at + 1]});
      const Span days{ceil_to(bucket.from, kDay), floor_to(bucket.to, kDay)};
      if (days.empty()) return;
      add_entries({std::exchange(reached, days.to), days.from}, Detail::kQuarters);
      add_entries(days, line_detail());
    });
    add_entries({reached, quarters.to}, Detail::kQuarters);
  }

  // The spans must come in order of time.
  void add_entries(Span span, Detail detail) {
    if (!job_days_) return read_entries(span, detail);
    for (Time day = floor_to(span.from, kDay); !span.empty() && day < span.to; day += kDay) {
      read_entries(span.within({day, day + kDay}), detail);
      if (day + kDay <= span.to)
        hand_over(tally_.begin(),
                  [&](const std::string& job) { return job_days_->last_day_of(job) <= day; });
    }
  }

  // Looks only at the cells from `first` on.
  void hand_over(Tally::iterator first, auto&& is_finished) {
    Tally finished;
    for (auto next = first; next != tally_.end();) {
      const auto cell = next++;
      const std::string& job = cell->values[job_key_];
      if (job.empty() || job == kUnknownName || !is_finished(job)) continue;
      cells_.erase(&*cell);
      finished.splice(finished.end(), tally_, cell);
    }
    scope_.take_finished(std::move(finished));
  }

  void read_entries(Span span, Detail detail) {
    if (span.empty()) return;
    const auto add_page = [&](const Page& page) {
      std::vector<Posting> postings;
      postings.reserve(page.lines.size());
      for (const Line& line : page.lines) postings.push_back(posting_of(line, span.from));
      for (const Entry& entry : page.entries) {
        const Line& line = page.lines[entry.line];
        std::optional<Figures> own;
        if (scope_.unmixes && line.mixed != Mixed::kNothing)
          own = unmixed(entry.figures, line.mixed);
        const Figures& figures = own ? *own : entry.figures;
        const auto add = [&](std::size_t bucket, std::int64_t times) {
          post(figures, times, line, postings[entry.line], bucket);
        };
        if (detail != Detail::kQuarters) {
          add(bucket_at(entry.from), 1);
          continue;
        }
        for_each_bucket(
            span.within({entry.from, entry.from + entry.quarters * kQuarter}),
            [&](std::size_t bucket, Duration length) { add(bucket, length / kQuarter); });
      }
    };
    const auto add_held = [&](const Page& page) {
      const std::size_t cells_before = tally_.size();
      add_page(page);
      // A job of several days may have older cells too, so it waits for the day's end.
      if (job_days_ && page.has_whole_jobs)
        hand_over(
            std::prev(tally_.end(), static_cast<std::ptrdiff_t>(tally_.size() - cells_before)),
            [&](const std::string& job) { return !job_days_->last_day_of(job); });
    };
    detail == Detail::kQuarters ? ledger_.read_quarters(span, line_detail(), add_held)
                                : ledger_.read(span, detail, add_held);
    if (unallocated_ == Unallocated::kWithCauses) ledger_.read_unallocated(span, detail, add_page);
  }

  void post(const Figures& figures, std::int64_t times, const Line& line, const Posting& posting,
            std::size_t bucket) {
    Totals& own = sum_in(*posting.own, bucket);
    const Amount allocated = figures.allocated() * times;
    own.figures.add(figures, times);
    own.installed += allocated;
    own.allocated_by_grade[static_cast<std::size_t>(line.grade)] += allocated;
    own.mixed = std::max(own.mixed, line.mixed);
    own.cost.add(posting.price ? Cost{allocated * *posting.price,
                                      figures[Figure::kIdle] * times * *posting.price}
                               : Cost{.unpriced = allocated});
    if (posting.unheld == nullptr) return;
    Totals& unheld = sum_in(*posting.unheld, bucket);
    unheld.installed -= allocated;
    for (std::size_t cause = 0; cause < kOutageCauses.size(); ++cause) {
      unheld.unavailable_by_cause[cause] -= figures[held_in_outage(cause)] * times;
    }
  }

  Ledger& ledger_;
  const std::vector<Time>& edges_;
  const std::vector<const Key*>& keys_;
  const OwnersAndRates& terms_;
  Unallocated unallocated_;
  const TallyScope& scope_;
  std::size_t sums_ = 0;
  Span range_;
  std::size_t job_key_;
  std::optional<JobDays> job_days_;
  Tally tally_;
  std::unordered_set<Cell*, HashCell, SameCell> cells_;
  Cell probe_;
  Line assigned_;
};

}  // namespace

void Cost::add(const Cost& more) {
  allocated += more.allocated;
  idle += more.idle;
  unpriced += more.unpriced;
  known |= more.known;
}

void Totals::add(const Totals& more) {
  installed += more.installed;
  for (std::size_t i = 0; i < unavailable_by_cause.size(); ++i)
    unavailable_by_cause[i] += more.unavailable_by_cause[i];
  for (std::size_t i = 0; i < allocated_by_grade.size(); ++i)
    allocated_by_grade[i] += more.allocated_by_grade[i];
  figures.add(more.figures);
  cost.add(more.cost);
  mixed = std::max(mixed, more.mixed);
  if (more.finished_jobs) finished_jobs = finished_jobs.value_or(0) + *more.finished_jobs;
}

Amount Totals::unavailable() const {
  return std::accumulate(unavailable_by_cause.begin(), unavailable_by_cause.end(), Amount{0});
}

Amount Totals::lost(Loss loss) const {
  if (loss == Loss::kUnallocated) return unallocated();
  return figures[loss == Loss::kIdle ? Figure::kIdle : Figure::kUnderfilled];
}

std::vector<std::pair<std::string_view, Amount>> Totals::causes_of(Loss loss) const {
  std::vector<std::string_view> names;
  std::vector<Amount> amounts;
  Amount rest = lost(loss);
  for (const CauseInfo& cause : kCauses) {
    if (cause.loss != loss) continue;
    names.push_back(cause.name);
    amounts.push_back(figures[lost_to(cause.cause)]);
    rest -= amounts.back();
  }
  // The causes are found without knowing which GPU an apportioned job was on, so one GPU's causes
  // may exceed its loss. A remainder of a billionth is only rounding.
  const bool whole = rest * 1'000'000'000 <= lost(loss);
  if (whole) amounts = apportion(lost(loss), amounts);
  names.push_back(kUnexplained);
  amounts.push_back(whole ? 0 : rest);

  std::vector<std::pair<std::string_view, Amount>> causes;
  for (std::size_t at = 0; at < names.size(); ++at) {
    if (amounts[at] != 0) causes.emplace_back(names[at], amounts[at]);
  }
  return causes;
}

std::size_t hash_of(const std::vector<std::string>& values) {
  std::size_t hash = 0;
  for (const std::string& value : values) hash = 31 * hash + std::hash<std::string>{}(value);
  return hash;
}

Tally tally(Ledger& ledger, const std::vector<Time>& edges, const std::vector<const Key*>& keys,
            const OwnersAndRates& terms, Unallocated unallocated, const TallyScope& scope) {
  return Tallier(ledger, edges, keys, terms, unallocated, scope).run();
}

}  // namespace gputally
