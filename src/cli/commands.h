#pragma once

#include <string_view>

#include "cli/flags.h"

namespace gputally {

// Each returns the exit status, or throws.
int run_import(const Flags& flags);
int run_report(const Flags& flags);
int run_findings(const Flags& flags);
int run_job(const Flags& flags);
int run_quadrants(const Flags& flags);
int run_plan_sharing(const Flags& flags);
int run_plan_replay(const Flags& flags);
int run_plan_capacity(const Flags& flags);
int run_export(const Flags& flags);
int run_simulate(const Flags& flags);
int run_demo(const Flags& flags);

int run_serve(const Flags& flags);
int run_agent(const Flags& flags);
int run_top(const Flags& flags);
int run_run(const Flags& flags);
int run_doctor(const Flags& flags);
int run_bench(const Flags& flags);
int run_bench_compare(const Flags& flags);

int run_check(const Flags& flags);
int run_backup(const Flags& flags);
int run_rebuild(const Flags& flags);
int run_imports(const Flags& flags);
int run_remove(const Flags& flags);

int run_owners(const Flags& flags);
int run_review(const Flags& flags);
int run_digest(const Flags& flags);
int run_bill(const Flags& flags);
int run_trace(const Flags& flags);
int run_close(const Flags& flags);
int run_reclaim(const Flags& flags);
int run_exempt(const Flags& flags);
int run_log(const Flags& flags);
int run_resume(const Flags& flags);

[[noreturn]] void refuse_without_command(std::string_view ours);

}  // namespace gputally
