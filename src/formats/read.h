#pragma once

#include "formats/reading.h"

namespace gputally {

// Reads one input of any format, told by its content, into the sink. An error names the input and
// the line; the caller must then discard what the sink was given.
ReadSummary read_input(const std::string& name, ByteSource& source, const ReadOptions& options,
                       RecordSink& sink);

}  // namespace gputally
