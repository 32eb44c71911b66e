"""Our declarations of CUDA and cuBLAS, against NVIDIA's own headers where they are installed."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from support import ROOT

OURS = ROOT / "src" / "bench" / "cuda_api.h"

CONSTANTS = """
kSuccess cudaSuccess  kSuccess CUBLAS_STATUS_SUCCESS  kOutOfMemory cudaErrorMemoryAllocation
kHostToDevice cudaMemcpyHostToDevice  kDeviceToHost cudaMemcpyDeviceToHost
kDeviceToDevice cudaMemcpyDeviceToDevice  kMajorCapability cudaDevAttrComputeCapabilityMajor
kEventWithoutTiming cudaEventDisableTiming  kAsItIs CUBLAS_OP_N  kTurned CUBLAS_OP_T
kReal32 CUDA_R_32F  kReal64 CUDA_R_64F  kReal16 CUDA_R_16F  kRealBf16 CUDA_R_16BF
kCompute32 CUBLAS_COMPUTE_32F  kCompute64 CUBLAS_COMPUTE_64F
kComputeTf32 CUBLAS_COMPUTE_32F_FAST_TF32  kDefaultAlgorithm CUBLAS_GEMM_DEFAULT
""".split()

# cuBLAS overloads some names for C++, and the library has the one that takes a compute type.
PREAMBLE = """
#include <cublas_v2.h>
#include <cuda_runtime_api.h>
#include "bench/cuda_api.h"
using namespace gputally::cuda;

template <class T> struct Ours { using type = T; };
template <class T> requires std::is_enum_v<T> && (sizeof(T) == 4)
struct Ours<T> { using type = int; };
template <class T> requires std::is_class_v<T> struct Ours<T*> { using type = void*; };
template <class T> requires std::is_class_v<T> struct Ours<T**> { using type = void**; };
template <class R, class... A>
auto ours(R (*)(A...)) -> typename Ours<R>::type (*)(typename Ours<A>::type...);
template <class... A> struct Before {
  template <class R>
  static auto pick(R (*f)(A..., cublasComputeType_t, cublasGemmAlgo_t)) { return f; }
};
using Op = cublasOperation_t;
using In = const void*;
using T = cudaDataType;
using L = long long;
auto gemm = Before<cublasHandle_t, Op, Op, int, int, int, In, In, T, int,
                   In, T, int, In, void*, T, int>::pick(cublasGemmEx);
auto batched = Before<cublasHandle_t, Op, Op, int, int, int, In, In, T, int, L,
                      In, T, int, L, In, void*, T, int, L, int>::pick(cublasGemmStridedBatchedEx);
"""
OVERLOADED = dict(cublasGemmEx="gemm", cublasGemmStridedBatchedEx="batched")


@pytest.fixture
def toolkit():
    for home in filter(None, (os.environ.get("CUDA_HOME"), "/usr/local/cuda", "/usr")):
        for header in (
            *Path(home).glob("targets/*/include/cublas_v2.h"),
            *Path(home).glob("include/cublas_v2.h"),
        ):
            return header.parent
    pytest.skip("the CUDA toolkit is not installed; name one with CUDA_HOME")


def compile_checks(toolkit, *more):
    header = OURS.read_text()
    assert set(re.findall(r"constexpr \w+ (k\w+) =", header)) == set(CONSTANTS[::2])
    checks = [f"{ours} == {theirs}" for ours, theirs in zip(CONSTANTS[::2], CONSTANTS[1::2])]
    checks += [
        f"std::is_same_v<decltype(Api::{name}), decltype(ours({OVERLOADED.get(name, name)}))>"
        for name in re.findall(r"X\((cu\w+),", header)
    ]
    assert len(checks) > len(CONSTANTS) // 2 + 10
    Path("checks.cpp").write_text(
        PREAMBLE + "".join(f"static_assert({check});\n" for check in (*checks, *more))
    )
    line = [
        "g++",
        "-std=c++20",
        "-fsyntax-only",
        "-w",
        f"-I{toolkit}",
        f"-I{ROOT / 'src'}",
        "checks.cpp",
    ]
    return subprocess.run(line, capture_output=True, text=True)


def test_constants_and_calls_agree(toolkit):
    compiled = compile_checks(toolkit)
    assert compiled.returncode == 0, compiled.stderr
    wrong = "std::is_same_v<decltype(Api::cudaMemcpy), decltype(ours(cudaMemset))>"
    assert compile_checks(toolkit, wrong).returncode != 0
