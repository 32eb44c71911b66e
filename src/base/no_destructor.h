#pragma once

#include <utility>

namespace gputally {

// Creates an object that is never destroyed, so that threads may use it while the process exits.
template <class T, class... Arguments>
T& never_destroyed(Arguments&&... arguments) {
  return *new T(std::forward<Arguments>(arguments)...);
}

}  // namespace gputally
