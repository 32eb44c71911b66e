#pragma once

#include <filesystem>

namespace gputally {

// Call it before opening a file of a store. Where root is about to make that file in another user's
// folder, this makes it for that user, whose server could otherwise never write to it.
void make_for_folders_owner(const std::filesystem::path& file);

}  // namespace gputally
