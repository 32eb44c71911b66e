#include "base/hash.h"
#include "base/text.h"
#include "config/register_file.h"
#include "features/command_reply.h"
#include "server/host.h"
#include "server/routes.h"
#include "store/audit_log.h"

namespace gputally {
namespace {

constexpr std::size_t kMostSumsOfRequest = 200'000;

// The format `table` is only for a terminal.
Parameter format_of_route(const Operation& operation) {
  const std::string_view formats = operation.formats;
  return kFormat.with(&Parameter::value, formats.substr(formats.find("json")));
}

std::string_view media_type_of(std::string_view format) {
  if (format == "html") return "text/html; charset=utf-8";
  return format == "json" ? "application/json" : "text/csv; charset=utf-8";
}

Call call_for(const Operation& operation, ServerContext& context, const Request& request,
              const Caller& caller) {
  Arguments arguments;
  for (const auto& [name, value] : request.arguments) arguments.add(name, to_utf8(value));
  const bool is_command = !request.header(kCommandHeader).empty();
  arguments.check({is_command ? kFormat.with(&Parameter::value, std::string_view(operation.formats))
                              : format_of_route(operation),
                   kZone});
  Config config = context.config();
  const bool takes_zone =
      std::ranges::count(operation.parameters, kZone.name, &Parameter::name) > 0;
  if (takes_zone && !arguments.has(kZone) && !config.site_zone)
    arguments.add(std::string(kZone.name), request.header(kZoneHeader));
  if (arguments.has(kZone)) {
    config.zone = Zone::named(arguments.text(kZone));
    // A confined token's `tz` must not move the hour at which a job changes owner.
    if (config.owners && !config.site_zone && !caller.is_confined())
      config.owners = parse_register(config.owners->source(), "the register", config.zone);
  }
  std::string format = arguments.has(kFormat) ? arguments.text(kFormat)
                       : is_command           ? "table"
                                              : "json";
  Call call = make_call(operation, std::move(arguments), std::move(config), context.live, caller,
                        std::move(format));
  call.query.most_sums = kMostSumsOfRequest;
  return call;
}

// All that the answer depends on, besides the books.
std::string cache_key(const Operation& operation, const Call& call) {
  Json key = Json::array({operation.route.path, call.format, call.paging.depth()});
  for (const Filter& filter : call.query.confinement)
    key.push_back(Json::array({filter.key->name, filter.value, filter.grant}));
  key.push_back(call.caller.person);
  for (const Parameter& parameter : operation.parameters) {
    if (!parameter.only_picks_view) key.push_back(call.arguments.all(parameter));
  }
  if (call.arguments.has(kLast) && !call.arguments.has(kTo)) key.push_back(format_time(call.now));
  if (operation.keep == Keep::kAtMostAMinute)
    key.push_back(format_time(floor_to(call.now, kMinute)));
  if (call.config.owners) key.push_back(fingerprint(call.config.owners->source()));
  if (!operation.reads_bills && !operation.reads_findings) return to_line(key);
  const std::unique_ptr<Logs> logs = logs_at(call.config.store);
  if (operation.reads_bills) key.push_back(logs->months(OpenMode::kRead)->all().size());
  if (operation.reads_findings) {
    key.push_back(logs->bench(OpenMode::kRead)->version());
    key.push_back(AuditLog(*logs, OpenMode::kRead).triage_version());
  }
  return to_line(key);
}

Response respond_with(const Answer& answer, View view, const std::string& command) {
  view.colour = command == "colour";
  if (!command.empty())
    return {.body = encode_reply({answer.render(view), view.warnings, answer.epilogue})};
  if (answer.epilogue.refusal) throw Error(*answer.epilogue.refusal);
  return {.body = answer.render(view), .type = std::string(media_type_of(view.format))};
}

Duration most_stale_for(const Request& request) {
  constexpr std::int64_t kLongestSeconds = 300;
  const std::string control = request.header("cache-control");
  return std::clamp<std::int64_t>(
             to_integer(trim(before(after(control, "max-stale="), ","))).value_or(0), 0,
             kLongestSeconds) *
         kSecond;
}

Response answer_request(const Operation& operation, ServerContext& context, const Request& request,
                        const Caller& caller) {
  const Call call = call_for(operation, context, request, caller);
  const Operation::Task task = operation.prepare(call);
  std::optional<std::string> behind =
      operation.only_reads_books ? context.updater.catch_up() : std::nullopt;
  const auto make = [&] {
    ServerHost host(context);
    return task(host);
  };
  const bool may_be_cached = operation.only_reads_books && operation.keep != Keep::kNever &&
                             !contains(request.header("cache-control"), "no-cache");
  const auto [answer, as_of] =
      may_be_cached ? context.cache.get(cache_key(operation, call), most_stale_for(request), make)
                    : Cache::Found{std::make_shared<const Answer>(make())};
  if (as_of)
    behind = "these figures are as of " + format_time(floor_to(*as_of, kSecond)) +
             ", since they take long to sum; newer ones follow within minutes";
  View view = view_for(call, *answer, behind);
  if (const auto fault = ServerHost(context).register_fault(); fault && !call.caller.is_confined())
    view.warnings.push_back("the register failed to load: " + *fault);
  Response response = respond_with(*answer, std::move(view), request.header(kCommandHeader));
  // For an older answer, it is not known how complete the books then were.
  if (const auto until = context.updater.state().last_success; behind && until && !as_of)
    response.headers.emplace_back("Gputally-Complete-Until", format_time(*until));
  return response;
}

}  // namespace

ServerRoute route_of(const Operation& operation) {
  ServerRoute route{operation.route, operation.right, operation.summary,
                    std::bind_front(answer_request, std::cref(operation)), operation.parameters};
  route.add_example = operation.add_example;
  std::erase_if(route.parameters, [](const Parameter& parameter) {
    return parameter.use == Parameter::Use::kCommand;
  });
  const Parameter format = format_of_route(operation);
  if (!format.choices().empty()) route.parameters.push_back(format);
  for (const std::string_view name : split(format.value, "|"))
    route.media_types.push_back(before(media_type_of(name), ";"));
  return route;
}

}  // namespace gputally
