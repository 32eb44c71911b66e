#include "store/binary.h"

#include <zstd.h>

#include <memory>

#include "core/error.h"

namespace gputally {

void throw_damaged_blob() { throw DamagedStore("the store holds a damaged blob"); }

std::string compress(std::string_view bytes) {
  thread_local const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(),
                                                                                  ZSTD_freeCCtx);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_checksumFlag, 1);
  std::string frame(ZSTD_compressBound(bytes.size()), '\0');
  const std::size_t size =
      ZSTD_compress2(context.get(), frame.data(), frame.size(), bytes.data(), bytes.size());
  if (ZSTD_isError(size) != 0) throw StoreError(ZSTD_getErrorName(size));
  frame.resize(size);
  return frame;
}

std::string decompress(std::string_view frame) {
  constexpr std::size_t kLargest = std::size_t{1} << 32;
  thread_local const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(),
                                                                                  ZSTD_freeDCtx);
  const std::size_t size = ZSTD_getFrameContentSize(frame.data(), frame.size());
  // No frame expands more than its run-length blocks do.
  if (size > kLargest || size > frame.size() << 15) throw_damaged_blob();
  std::string bytes(size, '\0');
  if (ZSTD_decompressDCtx(context.get(), bytes.data(), size, frame.data(), frame.size()) != size)
    throw_damaged_blob();
  return bytes;
}

}  // namespace gputally
