#include "store/live_writer.h"

#include <utility>

#include "store/backend.h"

namespace gputally {

LiveWriter::LiveWriter(Store& store)
    : loader_(backend_of(store).loader()),
      aliases_(backend_of(store).aliases()),
      signals_([this](SignalSeries signal) { loader_->add(kLiveImport, std::move(signal)); }) {}

SeriesId LiveWriter::open(const Series& series) {
  const auto [found, is_new] =
      ids_.emplace(aliases_.in(series), static_cast<SeriesId>(columns_.size()));
  if (is_new) columns_.emplace_back();
  return found->second;
}

void LiveWriter::add(SeriesId series, Metric metric, Point point) {
  columns_[static_cast<std::size_t>(series)][index_of(metric)].push_back(point);
  ++buffered_;
}

void LiveWriter::commit() {
  signals_.flush();
  for (const auto& [series, id] : ids_)
    loader_->add(kLiveImport, series, std::move(columns_[static_cast<std::size_t>(id)]));
  loader_->commit();
}

}  // namespace gputally
