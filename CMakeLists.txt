cmake_minimum_required(VERSION 3.25)
project(gputally VERSION 0.1.0 LANGUAGES CXX)

option(GPUTALLY_TESTS "Build the unit tests" OFF)

option(GPUTALLY_FUZZER "Build the fuzz targets, with clang" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR})

# Records are built with designated initializers that leave most fields at their defaults.
# g++ 12 reports a false -Wrestrict inside std::string (GCC bug 105329).
add_compile_options(-Wall -Wextra -Wshadow -Werror -Wno-missing-field-initializers
                    $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>)
# No fused multiply-add, so that every processor derives the same books.
add_compile_options(-ffp-contract=off)
add_compile_definitions(_GLIBCXX_ASSERTIONS)

find_package(PkgConfig REQUIRED)
find_package(CLI11 REQUIRED)
find_package(CURL REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_path(TOML toml++/toml.h REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(MICROHTTPD REQUIRED IMPORTED_TARGET libmicrohttpd)
pkg_check_modules(CJOSE REQUIRED IMPORTED_TARGET cjose)
pkg_check_modules(MUNGE REQUIRED IMPORTED_TARGET munge)
find_path(PROTOZERO protozero/pbf_reader.hpp REQUIRED)

# These are built in, so that the packages need few others. packaging/build.sh credits them.
foreach(name pugixml snappy sqlite3 utf8proc xxhash yaml-cpp z zstd)
  find_library(LIB_${name} NAMES lib${name}.a ${name} REQUIRED)
endforeach()
pkg_check_modules(ABSEIL_TIME REQUIRED absl_time)
foreach(name ${ABSEIL_TIME_LIBRARIES})
  if(name MATCHES "^absl_")
    find_library(LIB_${name} NAMES lib${name}.a ${name} REQUIRED)
    list(APPEND abseil_time ${LIB_${name}})
  endif()
endforeach()

# Parsing the standard library, and compiling the same parts of it, is most of each file's time. So
# the files of a folder are compiled several at a time, and their private names must differ. The
# lint preset turns this off, and so finds a missing include.
set(CMAKE_UNITY_BUILD ON CACHE BOOL "Compile several files at a time")
set(CMAKE_UNITY_BUILD_BATCH_SIZE 16)

# One library for each folder of src/, which links only to the folders before it.
function(add_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/${name}/*.cpp)
  add_library(${name} STATIC ${sources})
  target_include_directories(${name} PUBLIC src)
  target_link_libraries(${name} PUBLIC ${ARGN})
endfunction()

add_layer(base fmt::fmt nlohmann_json::nlohmann_json Threads::Threads ${CMAKE_DL_LIBS}
          ${abseil_time} ${LIB_utf8proc} ${LIB_xxhash})
add_layer(model base)
add_layer(formats model ${LIB_pugixml} ${LIB_snappy} ${LIB_yaml-cpp} ${LIB_z} ${LIB_zstd})
add_layer(owners model)
add_layer(ledger owners)
add_layer(diagnose ledger)
add_layer(billing ledger)
add_layer(reclaim diagnose)
add_layer(plan reclaim)
add_layer(simulate formats)
add_layer(net formats CURL::libcurl PkgConfig::CJOSE PkgConfig::MICROHTTPD PkgConfig::MUNGE)
add_layer(sources net)
add_layer(store billing net reclaim ${LIB_sqlite3} ${LIB_zstd})
add_layer(derive store)
add_layer(config reclaim sources store)
add_layer(ingest config derive)
add_layer(render diagnose formats)
add_layer(bench diagnose sources)
add_layer(features bench ingest plan render)
add_layer(agent features)
add_layer(server agent)

# The loops over samples are written to be vectorized, which -O2 alone does to few.
foreach(layer base model ledger store)
  target_compile_options(${layer} PRIVATE -ftree-vectorize)
endforeach()
target_compile_definitions(config PUBLIC TOML_HEADER_ONLY=0)
set_source_files_properties(src/config/toml_library.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# The program carries the web pages, which esbuild bundles.
find_program(NPM npm REQUIRED)
set(web ${CMAKE_SOURCE_DIR}/web)
set(bundle ${CMAKE_BINARY_DIR}/web)
file(GLOB_RECURSE web_sources CONFIGURE_DEPENDS web/src/*)
list(FILTER web_sources EXCLUDE REGEX api_schema)
add_custom_command(OUTPUT ${web}/node_modules/.package-lock.json DEPENDS ${web}/package-lock.json
                   COMMAND ${NPM} ci --silent --ignore-scripts --no-audit --no-fund
                   WORKING_DIRECTORY ${web})
add_custom_command(OUTPUT ${bundle}/app.js ${bundle}/app.css
                   DEPENDS ${web_sources} ${web}/node_modules/.package-lock.json
                   COMMAND ${NPM} run --silent bundle -- --outdir=${bundle}
                   WORKING_DIRECTORY ${web})
set_source_files_properties(src/server/pages.cpp PROPERTIES
                            COMPILE_DEFINITIONS WEB_BUNDLE="${bundle}"
                            OBJECT_DEPENDS "${bundle}/app.js;${bundle}/app.css")

file(GLOB cli_sources CONFIGURE_DEPENDS src/cli/*.cpp)
add_executable(gputally ${cli_sources})
target_link_libraries(gputally PRIVATE server simulate CLI11::CLI11)
target_compile_definitions(gputally PRIVATE GPUTALLY_VERSION="${PROJECT_VERSION}")
# CLI11 is slow to optimize. With -O0 the linker would take this folder's copies of std::string's
# functions for the whole program, and slow all of it.
target_compile_options(gputally PRIVATE -O1)

if(GPUTALLY_FUZZER)
  foreach(layer base model formats)
    target_compile_options(${layer} PRIVATE -fsanitize=fuzzer-no-link)
  endforeach()
  set_source_files_properties(src/config/register_file.cpp src/config/setting.cpp src/store/codec/block.cpp
                              src/store/clickhouse/format_1_parcels.cpp src/store/clickhouse/rows.cpp
                              src/store/codec/decimals.cpp src/features/command_reply.cpp
                              src/net/oidc.cpp
                              src/store/codec/integer_lists.cpp src/store/place.cpp
                              PROPERTIES COMPILE_OPTIONS -fsanitize=fuzzer-no-link
                                         SKIP_PRECOMPILE_HEADERS ON)
  add_executable(fuzzer tests/fuzz/parsers.cpp)
  target_link_libraries(fuzzer PRIVATE features -fsanitize=fuzzer)
endif()

if(GPUTALLY_TESTS)
  find_package(GTest REQUIRED)
  file(GLOB test_sources CONFIGURE_DEPENDS tests/unit/*.cpp)
  add_executable(unit_tests ${test_sources})
  target_link_libraries(unit_tests PRIVATE server GTest::gtest_main)
  target_compile_options(unit_tests PRIVATE -O0)

  # This tells clang-tidy how to read it.
  add_library(fuzz_targets OBJECT EXCLUDE_FROM_ALL tests/fuzz/parsers.cpp)
  target_link_libraries(fuzz_targets PRIVATE features)

  # NVML for machines with no GPU, as a new driver and an old one have it.
  foreach(driver new old)
    add_library(nvml_${driver} MODULE tests/stand_ins/nvml.cpp)
    target_include_directories(nvml_${driver} PRIVATE src)
    target_compile_definitions(nvml_${driver} PRIVATE NEW_DRIVER=$<STREQUAL:${driver},new>)
    set_target_properties(nvml_${driver} PROPERTIES OUTPUT_NAME nvidia-ml SUFFIX .so.1
                          LIBRARY_OUTPUT_DIRECTORY stand_ins/${driver})
  endforeach()

  # The CUDA runtime and cuBLAS in one, computing on the CPU.
  add_library(cuda MODULE tests/stand_ins/cuda.cpp src/bench/numbers.cpp)
  target_include_directories(cuda PRIVATE src)
  set_target_properties(cuda PROPERTIES OUTPUT_NAME cudart SUFFIX .so.13
                        LIBRARY_OUTPUT_DIRECTORY stand_ins/cuda)
  add_custom_command(TARGET cuda POST_BUILD COMMAND ${CMAKE_COMMAND} -E create_symlink
                     libcudart.so.13 $<TARGET_FILE_DIR:cuda>/libcublas.so.13)
endif()
