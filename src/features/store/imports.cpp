#include <algorithm>

#include "features/store/operations.h"
#include "ingest/removal.h"
#include "render/text.h"

namespace gputally {
namespace {

struct ImportList {
  std::vector<ImportEntry> imports;  // The latest first.
  Zone zone;
};

void add_import(Fields& out, const ImportEntry& one, const Zone& zone) {
  out.add("id", one.id, "id", kAsCount);
  out.show("imported", 'l', zone.format("%Y-%m-%d %H:%M", one.imported_at));
  out.add("name", one.name);
  out.add("format", one.format, "format");
  out.show("from", 'l', one.name + (one.pulled ? ", " + format_span(*one.pulled, zone) : ""));
  out.show("with", 'l', flags_of(one.target()));
  out.add({{"imported_at", one.imported_at},
           {"cluster", or_null(one.target().cluster)},
           {"node", or_null(one.target().node)},
           {"job", or_null(one.target().job)}});
  add_span(out, one.pulled.value_or(Span{}), one.pulled.has_value());
}

void add_fields(Fields& out, const ImportList& list, const View& view) {
  out.add("count", list.imports.size());
  out.list("imports", view.paging.of(list.imports), add_import, list.zone);
}

std::string render_table(const ImportList& list, const View& view) {
  if (list.imports.empty()) return "The store has no imports.\n";
  Screen screen(view.colour);
  screen.add_with_header(table_of(view.paging.of(list.imports), add_import, list.zone));
  add_more(screen, view.paging.most, list.imports.size());
  return screen.text();
}

std::string render_csv(const ImportList& list, const View& view) {
  return csv_of(view.paging.of(list.imports), add_import, list.zone);
}

Act<ImportList> prepare_imports(const Call& call) {
  return [&call](OperationHost& host) {
    ImportList list{list_imports(host.store()), call.config.zone};
    std::ranges::reverse(list.imports);
    return list;
  };
}

}  // namespace

Operation imports_operation() {
  return acting<ImportList>(
      prepare_imports,
      {
          .command = "store imports",
          .summary = "List what has been imported",
          .help = "Example:\n  gputally store imports",
          .route = {"GET", "/api/v1/imports", "imports", "Imports"},
          .parameters = Parameters{kZone.route_only()} +
                        paging_parameters("Show the last N, or all for 0 (default: 25 in a table)"),
          .usual_rows = kUsualRows,
      });
}

}  // namespace gputally
