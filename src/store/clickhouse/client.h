#pragma once

// One ClickHouse server, over HTTP. Every failure is a StoreError that names the server.

#include <optional>
#include <string>

#include "net/http.h"
#include "store/clickhouse/rows.h"
#include "store/place.h"

namespace gputally {

// The server gave no answer, or is in no state to give a true one.
class ServerDown : public StoreError {
 public:
  using StoreError::StoreError;
};

// Not thread-safe.
class ClickHouse {
 public:
  // `host` is "host:port".
  ClickHouse(const ClusterAddress& address, std::string host);

  [[nodiscard]] const std::string& name() const { return host_; }
  int major_version();

  BinaryRows select(const std::string& query);
  // For a query that any working server answers at once. Returns nothing if a table or the database
  // does not exist.
  std::optional<BinaryRows> probe(const std::string& query);
  void run(std::string statement);

 private:
  HttpResponse send(std::string body, std::string_view settings, std::optional<Duration> timeout);
  [[noreturn]] void fail(const HttpResponse& response) const;

  std::string host_;
  std::string url_;
  HttpClient client_;
  std::optional<int> major_version_;
};

}  // namespace gputally
