#include "ledger/holding.h"

#include "core/catalogue.h"

namespace gputally {

bool may_be_on(const Holding& holding, const Card& card) {
  if (holding.gpu_model.empty() || card.models.empty()) return true;
  return is_of_type(card.model_at(holding.span.from), holding.gpu_model);
}

}  // namespace gputally
