// The CUDA runtime and cuBLAS for machines with no GPU. It computes on the CPU.
//
// As on a card, the host cannot read its memory, and work waits in a queue until something needs
// it. CUDA_STAND_IN has words for what is to be wrong, each with the UUID's ending that it is for:
// "wrong:1" computes one column badly, "lost:1" fails, and "old:1" has no bf16 or tf32.

#include <cstdlib>
#include <cstring>
#include <deque>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "bench/cuda_api.h"
#include "bench/numbers.h"

using namespace gputally;  // NOLINT(google-build-using-namespace)
using cuda::Event;
using cuda::Handle;
using cuda::Stream;
using cuda::Stride;

namespace {

constexpr std::size_t kReserved = std::size_t{512} << 20;
constexpr std::size_t kMemory = kReserved + (std::size_t{3} << 20);
constexpr int kInvalid = 1;
constexpr int kLaunchFailed = 719;
// No address of the host's has this bit.
constexpr std::uintptr_t kOnDevice = std::uintptr_t{1} << 60;

struct Device {
  char name = 0;
  std::size_t used = 0;
  std::deque<std::function<void()>> queue;
  std::size_t done = 0;

  void run_until(std::size_t count) {
    for (; done < count; ++done, queue.pop_front()) queue.front()();
  }
  void finish() { run_until(done + queue.size()); }
};

thread_local Device device;  // NOLINT(bugprone-throwing-static-initialization)

bool is(const std::string& trouble) {
  const char* const words = std::getenv("CUDA_STAND_IN");
  return words != nullptr &&
         std::string(words).find(trouble + ":" + device.name) != std::string::npos;
}

std::byte* flipped(const void* address) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<std::byte*>(reinterpret_cast<std::uintptr_t>(address) ^ kOnDevice);
}

std::vector<double> numbers_at(Precision precision, const std::byte* start, std::int64_t count) {
  std::vector<double> numbers(static_cast<std::size_t>(count));
  for (double& number : numbers)
    number = decode(precision, std::exchange(start, start + bytes_of(precision)));
  return numbers;
}

struct Operand {
  const std::byte* start;
  bool turned;
  std::size_t rows;
};

void multiply(Precision precision, const Product& shape, Operand a, Operand b, std::byte* c,
              double error) {
  const std::vector<double> left = numbers_at(precision, a.start, shape.a_size());
  const std::vector<double> right = numbers_at(precision, b.start, shape.b_size());
  const auto at = [](const std::vector<double>& all, const Operand& own, std::size_t row,
                     std::size_t column) {
    return all.at(own.turned ? column + row * own.rows : row + column * own.rows);
  };
  for (std::size_t column = 0; std::cmp_less(column, shape.n); ++column) {
    for (std::size_t row = 0; std::cmp_less(row, shape.m); ++row, c += bytes_of(precision)) {
      double sum = column == 0 ? error : 0;
      for (std::size_t k = 0; std::cmp_less(k, shape.k); ++k)
        sum += at(left, a, row, k) * at(right, b, k, column);
      encode(precision, sum, c);
    }
  }
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

const char* cudaGetErrorString(int status) {
  return status == kLaunchFailed ? "unspecified launch failure" : "invalid argument";
}
int cudaGetLastError() { return cuda::kSuccess; }

int cudaRuntimeGetVersion(int* version) {
  *version = 13'000;
  return cuda::kSuccess;
}

int cudaSetDevice(int number) {
  const char* const visible = std::getenv("CUDA_VISIBLE_DEVICES");
  const std::string list = std::string(visible == nullptr ? "" : visible) + ",";
  for (std::size_t at = 1; at < list.size(); ++at) {
    if (list[at] == ',' && number-- == 0) device.name = list[at - 1];
  }
  return device.name == 0 ? kInvalid : cuda::kSuccess;
}

int cudaDeviceGetAttribute(int* value, int attribute, int /*device*/) {
  *value = is("old") ? 7 : 9;
  return attribute == cuda::kMajorCapability ? cuda::kSuccess : kInvalid;
}

int cudaMemGetInfo(std::size_t* free, std::size_t* total) {
  *free = kMemory - device.used;
  *total = kMemory;
  return cuda::kSuccess;
}

// The size is kept before the block.
int cudaMalloc(void** address, std::size_t bytes) {
  auto* const block = new std::size_t[bytes / sizeof(std::size_t) + 2]{bytes};
  device.used += bytes;
  *address = flipped(block + 1);
  return cuda::kSuccess;
}

int cudaFree(void* address) {
  device.finish();
  const auto* const block = reinterpret_cast<std::size_t*>(flipped(address)) - 1;
  device.used -= *block;
  delete[] block;
  return cuda::kSuccess;
}

int cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, int kind, Stream /*stream*/) {
  void* const target = kind == cuda::kDeviceToHost ? to : flipped(to);
  const void* const source = kind == cuda::kHostToDevice ? from : flipped(from);
  device.queue.emplace_back([=] { std::memcpy(target, source, bytes); });
  return cuda::kSuccess;
}

int cudaMemcpy(void* to, const void* from, std::size_t bytes, int kind) {
  cudaMemcpyAsync(to, from, bytes, kind, nullptr);
  device.finish();
  return cuda::kSuccess;
}

int cudaMemset(void* to, int value, std::size_t bytes) {
  device.queue.emplace_back([=] { std::memset(flipped(to), value, bytes); });
  return cuda::kSuccess;
}

int cudaEventCreateWithFlags(Event* event, unsigned /*flags*/) {
  *event = new std::size_t{0};
  return cuda::kSuccess;
}

int cudaEventRecord(Event event, Stream /*stream*/) {
  *static_cast<std::size_t*>(event) = device.done + device.queue.size();
  return cuda::kSuccess;
}

int cudaEventSynchronize(Event event) {
  device.run_until(*static_cast<std::size_t*>(event));
  return is("lost") ? kLaunchFailed : cuda::kSuccess;
}

int cudaEventDestroy(Event event) {
  delete static_cast<std::size_t*>(event);
  return cuda::kSuccess;
}

int cublasCreate_v2(Handle* handle) {
  *handle = &device;
  return cuda::kSuccess;
}

int cublasDestroy_v2(Handle /*handle*/) { return cuda::kSuccess; }

int cublasGetVersion_v2(Handle /*handle*/, int* version) {
  *version = 130'102;
  return cuda::kSuccess;
}

int cublasGemmStridedBatchedEx(Handle handle, int turn_a, int turn_b, int m, int n, int k,
                               const void* alpha, const void* a, int a_type, int a_rows,
                               Stride a_stride, const void* b, int b_type, int b_rows,
                               Stride b_stride, const void* beta, void* c, int c_type, int c_rows,
                               Stride c_stride, int count, int compute, int /*algorithm*/) {
  const Precision precision = a_type == cuda::kReal64   ? Precision::kFp64
                              : a_type == cuda::kReal32 ? Precision::kFp32
                              : a_type == cuda::kReal16 ? Precision::kFp16
                                                        : Precision::kBf16;
  const Precision scalars = compute == cuda::kCompute64 ? Precision::kFp64 : Precision::kFp32;
  const auto scalar = [&](const void* value) {
    return decode(scalars, static_cast<const std::byte*>(value));
  };
  const bool too_new =
      is("old") && (precision == Precision::kBf16 || compute == cuda::kComputeTf32);
  if (handle != &device || a_type != b_type || a_type != c_type || c_rows != m ||
      (precision == Precision::kFp64) != (scalars == Precision::kFp64) || scalar(alpha) != 1 ||
      scalar(beta) != 0 || too_new)
    return kInvalid;
  const double error = is("wrong") ? 1 : 0;
  for (int at = 0; at < count; ++at) {
    const auto operand = [&](const void* start, int turn, int rows, Stride stride) {
      return Operand{flipped(start) + at * stride * bytes_of(precision), turn == cuda::kTurned,
                     static_cast<std::size_t>(rows)};
    };
    device.queue.emplace_back([=, left = operand(a, turn_a, a_rows, a_stride),
                               right = operand(b, turn_b, b_rows, b_stride)] {
      multiply(precision, {m, n, k}, left, right, flipped(c) + at * c_stride * bytes_of(precision),
               error);
    });
  }
  return cuda::kSuccess;
}

int cublasGemmEx(Handle handle, int turn_a, int turn_b, int m, int n, int k, const void* alpha,
                 const void* a, int a_type, int a_rows, const void* b, int b_type, int b_rows,
                 const void* beta, void* c, int c_type, int c_rows, int compute, int algorithm) {
  return cublasGemmStridedBatchedEx(handle, turn_a, turn_b, m, n, k, alpha, a, a_type, a_rows, 0, b,
                                    b_type, b_rows, 0, beta, c, c_type, c_rows, 0, 1, compute,
                                    algorithm);
}
}
// NOLINTEND(readability-identifier-naming)
