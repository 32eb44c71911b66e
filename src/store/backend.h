#pragma once

// What a store in a folder and a store on ClickHouse each do in their own way. Only code in store/
// uses this. Store and the headers beside this one describe most of the calls.

#include <memory>

#include "store/examine.h"
#include "store/forget.h"
#include "store/logs.h"
#include "store/record_loader.h"
#include "store/removal.h"
#include "store/store.h"

namespace gputally {

class Transaction;

// Where one import is written while it is read, and how it then joins the store.
class ImportStage {
 public:
  virtual ~ImportStage() = default;

  virtual Database& database() = 0;
  // Afterwards, the database has the other imports' Slurm jobs that started in that span, except
  // those of the replaced imports.
  virtual void prepare(const std::vector<ImportEntry>& replaced, Span starts) = 0;
  // `import` is complete in `batch`, which this commits.
  virtual void finish(const ImportEntry& import, Transaction& batch) = 0;
};

class Backend {
 public:
  virtual ~Backend() = default;

  virtual std::unique_ptr<Snapshot> snapshot(Store::Bills bills) = 0;
  virtual std::optional<int> ledger_version() = 0;
  virtual DerivationState derivation_state(const LedgerSettings& settings,
                                           const Thresholds& limits) = 0;
  virtual std::int64_t change_count() = 0;
  virtual Lock lock(IfTaken if_taken) = 0;
  virtual const Logs& logs() = 0;

  // Records.
  virtual bool has_records() = 0;
  virtual Aliases aliases() = 0;
  // Oldest first.
  virtual std::vector<ImportEntry> imports() = 0;
  // Those with that name, or with that content if it is not empty.
  virtual std::vector<ImportEntry> imports_like(const std::string& name,
                                                const std::string& content) = 0;
  virtual ImportSubject subject_of(std::int64_t import) = 0;
  virtual std::unique_ptr<ImportStage> stage_import() = 0;
  virtual std::unique_ptr<RecordLoader> loader() = 0;
  // Gives all that is not derived to `loader`, and does not commit it.
  virtual void read_records(RecordLoader& loader) = 0;
  virtual RecordCounts remove_imports(const std::vector<std::int64_t>& ids, RemovalMode mode) = 0;
  virtual RecordCounts remove_live(const LiveSelection& selection, RemovalMode mode) = 0;
  virtual std::vector<std::string> known_sources() = 0;

  // For `store forget`. `in_logs` gives the new text of a column of the bills or the audit log.
  virtual bool has_user(const std::string& name) = 0;
  virtual NamedRows replace_name(const Aliases& alias, const Replacement& in_logs,
                                 RemovalMode mode) = 0;
  // Clears away what was replaced. Returns why some of it may be left.
  virtual std::optional<std::string> scrub() = 0;

  // Checks the files or tables, but not what the ledger's sums say.
  virtual void examine(Examination& found, bool with_ledger) = 0;

  // The defaults are for a store that one machine writes, and that is its own workspace.
  virtual bool derive(Store& self, const LedgerRequest& /*request*/, const InWorkspace& work) {
    work(self);
    return true;
  }
  virtual void downsample(Store& self, const LedgerSettings& /*settings*/,
                          const InWorkspace& work) {
    work(self);
  }
  virtual void join_servers(const std::string& /*name*/, const std::function<void()>& /*on_news*/) {
  }
  virtual LedgerWatch watch_other_servers() {
    return [] { return std::nullopt; };
  }
  virtual void reconnect() {}
  virtual void finish_copy() {}
  // Throws if records are missing in a way that reading them would not notice.
  virtual void check_records() {}
};

}  // namespace gputally
